"""Huber's loss and smooth convex losses, with a ridge penalty."""
