"""One typed checkpoint: reading, writing, importing and publishing it."""
