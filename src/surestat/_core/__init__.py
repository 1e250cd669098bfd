"""What the four methods share: errors, guarantees, columns, summaries and execution."""
