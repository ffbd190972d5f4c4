"""A classifier that decides by costs, for a metric, or on ordered classes."""
