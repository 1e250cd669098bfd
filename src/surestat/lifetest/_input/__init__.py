"""Input: from the user's table to checked cells."""
