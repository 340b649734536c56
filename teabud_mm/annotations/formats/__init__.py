"""One parser for each label format. All return :class:`~.boxes.Labels`."""
