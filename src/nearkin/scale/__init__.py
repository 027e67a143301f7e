"""Work that is too large for one piece: a plan of tiles, run here or on Dask.

The rows are cut into *blocks*. A *tile* compares two blocks, and the tiles' lists merge by exact top-k.

- `planning` estimates memory, says whether a search fits in one piece, and otherwise cuts the blocks.
- `blocks` prepares rows for a metric, and `tiles` compares and merges them.
- `tiled` puts those together, for ratings in memory and for `partitions` that only workers read.
  For those, `census` counts the files, and `cluster_table` merges their events into blocks.
- `runners` chooses where the tasks run: `local` in this process, or `cluster` on Dask.
"""
