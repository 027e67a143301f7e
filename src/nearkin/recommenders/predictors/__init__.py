"""Recommenders that predict a rating, and rank items by it."""
