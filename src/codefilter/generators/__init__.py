"""The models that score and complete prompts, here or on a server."""
