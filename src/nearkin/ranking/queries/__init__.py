"""Whom a model is asked about: users, histories and recent events."""
