"""A classifier that can decline to answer."""
