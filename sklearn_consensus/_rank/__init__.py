"""Rules that fuse rankings."""
