"""The use cases. They contain no SQL and no HTTP status codes."""
