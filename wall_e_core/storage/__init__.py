"""Arrow tables on disk: the cache, and the operations that keep them memory-mapped."""
