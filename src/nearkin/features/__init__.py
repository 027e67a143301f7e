"""Tables that describe items or users."""
