"""From the user's samples and options to checked columns and arrays."""
