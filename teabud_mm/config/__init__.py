"""Finding, loading, resolving and writing configs."""
