"""Tracing a version to its labels, verifying it, and forgetting a repository."""
