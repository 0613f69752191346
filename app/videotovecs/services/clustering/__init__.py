"""Clusterings and their memberships."""
