"""Moved."""

from nearkin.core.compiling.kernel import kernel as kernel
