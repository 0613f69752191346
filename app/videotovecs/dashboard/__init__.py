"""Server-rendered pages. Views read through services; scripts write through the API."""
