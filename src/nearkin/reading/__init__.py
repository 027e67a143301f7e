"""Any file or data frame as one Arrow table, and that table as columns with roles."""
