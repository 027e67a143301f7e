"""The engine: arrays in, arrays out. It runs any fold over all pairs of rows and keeps the best k.

There are three traversals, and each folds a pair's shared columns in ascending order, so they give
the same bits:

- `panel` lays 64 rows out densely, one SIMD lane each, and streams other rows past them. It pays
  for large rows. Among all pairs of one table it meets each pair once, and offers the score to both.
- `scatter` walks the postings of one query's columns. It pays for small rows, and costs no more
  than those postings.
- `plain` is scatter in Python, for functions that cannot be compiled, and for tiny tables under a
  metric that is not compiled yet.

`plan` sorts rows by size and splits them: the head goes through the panel and the tail is
scattered. Equal rows of one entry share a search (`twins`). `selection` keeps the top k, by the
integer keys of `metrics.scores`. `fold` puts the metric's own `step` and `finish` into the kernels.
Kernels are serial and release the GIL; `core.threads` feeds them short blocks, which gives progress,
Ctrl-C and safety under fork.
"""

from nearkin.engine.parts import Index, PreparedRows, TopK
from nearkin.engine.run import top_k_among, top_k_for

__all__ = ["Index", "PreparedRows", "TopK", "top_k_among", "top_k_for"]
