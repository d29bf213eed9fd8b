"""Boosted trees on cheap features."""
