"""Files, caches, processes and progress. Nothing here decides a result."""
