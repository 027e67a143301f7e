"""The inner loops, as plain functions over flat arrays."""
