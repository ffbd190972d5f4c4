"""Rules that fuse probabilities."""
