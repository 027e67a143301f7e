"""Searches that use a bound to leave most pairs out. They give the bits of the engine's full search.

A bound only chooses candidates. Each is then scored by the sum that the fold would make, in its order.
A metric's `geometry` says which bounds hold for it.

- `dense` ranks full rows, such as embeddings, by a float32 matrix product.
- `prefix` finds the sparse rows whose cosine can reach a threshold, as in matching names.
- `ranking` turns their candidates into top-k lists.
- `routes` chooses among these and the full search, and keeps a join's memory near the size of its result.
"""

from nearkin.engine.pruning.routes import best_among, best_between, best_for, expected_matches

__all__ = ["best_among", "best_between", "best_for", "expected_matches"]
