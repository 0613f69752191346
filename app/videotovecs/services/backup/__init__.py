"""A whole library in one file, and its restoration."""
