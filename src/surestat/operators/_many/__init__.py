"""Many outputs of the same inputs, fitted together so that the work on the inputs is done once."""
