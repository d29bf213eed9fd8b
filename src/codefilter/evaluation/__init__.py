"""How well a filter does beside the other ways of choosing context."""
