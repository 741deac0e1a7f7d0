"""What the model sees: the cache, repeated reads, clearing, summaries and recall."""
