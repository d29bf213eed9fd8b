"""The filter in front of a generator, over HTTP."""
