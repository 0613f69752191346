"""Numeric algorithms on arrays. No module in this package performs I/O."""
