"""What changed and by how much: columns, pairs of columns, and warnings."""
