"""Retrieving candidate chunks for a cursor from the repository's other files."""
