"""Photo files and their pixels."""
