"""Turning the kernels' Python source into cached machine code."""
