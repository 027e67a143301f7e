"""From any file, frame or Python object to columns with roles. This is the only package that guesses.

Data flows one way:

1. `formats/` parses a file, and `frames.py` converts a frame, into one Arrow table: a `SourceTable`.
2. `layouts/` tells how that table is laid out, and which column has which role. It goes by the columns'
   names (`names.py`) before it looks at their cells (`cells.py`, `times.py`, `id_columns.py`).
3. The result is `Columns`, which `nearkin.data` merges into `Ratings`.

Tuples, mappings and matrices have no names to go by, so `python_data.py` and `matrices.py` give their
columns directly. `sources.py` is the way in for Python objects, and `formats/opening.py` for files.
"""
