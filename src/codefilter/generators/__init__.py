"""Prompts, and the models that score and complete them."""
