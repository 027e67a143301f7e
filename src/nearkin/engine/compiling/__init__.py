"""Moved to `nearkin.core.compiling`."""
