"""From a `SourceTable` to columns with roles, with a file for each way that a table can be laid out."""
