"""One router for each resource. A route's name is its operation id and its metrics label."""
