"""Members and a combiner, as one classifier."""
