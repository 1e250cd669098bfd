"""The results that users get, with their summaries and plots."""
