"""Deciding whether a version may serve: agreement with a generator, comparison, promotion and rollback."""
