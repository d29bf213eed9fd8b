"""A folder for each judge in `components.JUDGES`, with its features, model and training."""
