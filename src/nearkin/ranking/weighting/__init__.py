"""Weights that models share: popularity, recency and trend."""
