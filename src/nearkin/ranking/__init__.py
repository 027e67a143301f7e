"""From scores to lists: filters, fill-in, diversity and batches."""
