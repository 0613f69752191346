"""File storage, in-place sources, and the deletion of unreferenced files."""
