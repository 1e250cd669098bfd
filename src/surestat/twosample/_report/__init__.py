"""The results, with their summaries and plots."""
