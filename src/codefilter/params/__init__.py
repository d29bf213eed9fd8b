"""`params.yaml`: its schema, and reading and writing it."""
