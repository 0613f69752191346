"""The broker, enqueueing, recovery and the learning job."""
