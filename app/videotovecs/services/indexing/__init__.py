"""Stages, their jobs, and re-indexing."""
