"""Threads, compiled loops and progress."""
