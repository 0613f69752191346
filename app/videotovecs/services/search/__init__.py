"""Search by video, text and image, and copy search."""
