"""What a list may hold: exclusions, conditions on the item table, caps and diversity."""
