"""Files, caches, processes and progress: plumbing that decides no result."""
