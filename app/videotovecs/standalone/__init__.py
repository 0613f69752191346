"""Runs the API, the workers and, where no URL is configured, Postgres and Valkey."""
