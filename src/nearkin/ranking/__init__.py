"""From a question to finished lists.

`queries` turns the caller's user or history into a `QueryBatch`, and `filtering` turns the options into
`Filters`. The model answers the batch with one of the forms in `scores`. `lists` takes the best of those,
fills short lists and applies caps, `batches` does so for many users, and `results` puts the ids back.
"""
