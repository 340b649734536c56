"""One module for each label format. Every parser returns :class:`~.labels.Labels`."""
