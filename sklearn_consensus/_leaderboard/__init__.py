"""Scores with intervals, for members and combiners, from saved outputs."""
