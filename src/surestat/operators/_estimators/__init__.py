"""From normal equations to a kernel with its posterior spread."""
