"""From the user's rows and target to checked arrays and design matrices."""
