"""Genres and labels."""
