"""Adding, editing, listing and deleting videos."""
