"""Searching for the best recommender on held-out data."""
