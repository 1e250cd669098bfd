"""The objects that users get, each with its guarantee and summary."""
