"""Blending scores, and fitting a few weights on held-out data."""
