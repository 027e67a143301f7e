"""What a model thinks of every item for a batch of users, in forms that yield the best few."""
