"""One module for each page. The name of a route is its label in the metrics."""
