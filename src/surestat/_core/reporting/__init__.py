"""What every result shares: its guarantee, summary and plot."""
