"""The colours in which classes are drawn."""

# There is no green among them, because the boxes are drawn on foliage.
COLOURS = (
    "red",
    "cyan",
    "magenta",
    "orange",
    "yellow",
    "blue",
    "blueviolet",
    "pink",
    "sienna",
    "teal",
)
