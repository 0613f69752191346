"""Training, predictions and evaluation."""
