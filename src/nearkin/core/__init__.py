"""What every other package uses: ids, the sparse matrix, errors, progress and resources."""
