"""Fitting members, and matching their classes."""
