"""Work that is too large for one piece: a plan of tiles, run here or on Dask."""
