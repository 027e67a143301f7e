"""Parsing a file into one Arrow table, with a module for each format.

To add a format, write a function from a `File` and a `Dialect` to a `SourceTable`, and list it in `FORMATS`
in `opening.py`. Packing, pipes, folders and the meaning of columns are dealt with elsewhere.
"""
