"""Model files, atomic writes and the writers of results."""
