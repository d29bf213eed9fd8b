"""From a list of sources to pinned snapshots, their copies and forks, the splits, and a corpus free of leakage."""
