"""The HTTP API. It calls services, and owns status codes, headers and response schemas."""
