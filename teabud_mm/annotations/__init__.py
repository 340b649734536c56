"""Labelled photos on disk, read into one record type. Nothing here needs torch."""

from teabud_mm.annotations.reader import inspect_dataset, read_dataset
from teabud_mm.annotations.records import LabelledImage, LabelledSet
