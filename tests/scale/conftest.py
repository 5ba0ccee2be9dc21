from sharding import small_shards  # noqa: F401
