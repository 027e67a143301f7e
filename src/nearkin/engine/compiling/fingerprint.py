"""Moved."""

from nearkin.core.compiling.fingerprint import fingerprint, is_fixed, is_library, is_ours

__all__ = ["fingerprint", "is_fixed", "is_library", "is_ours"]
