"""File formats. Each gives the cells of a file as one Arrow table."""
