"""Finding, counting and querying rows."""
