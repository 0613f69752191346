"""Clustering of videos, and the ids and names of the clusters."""
