"""`Filter`, and the admission loop that it runs."""
