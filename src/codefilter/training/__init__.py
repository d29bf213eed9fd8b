"""From labels to judges, and from judges to thresholds."""
