"""Pascal VOC xml. A file belongs to the image of the same name, whatever path it records."""

from pathlib import Path
from xml.etree import ElementTree

from teabud_mm.annotations.formats.labels import (
    Box,
    Labels,
    Size,
    collect,
    labelled_frame,
    number,
    pixel_box,
    turned_corners,
)
from teabud_mm.annotations.text import clean_name, parse_each, read_xml
from teabud_mm.errors import DataError


def parse_voc(path: Path, encoding: str | None, size_wh: Size) -> Labels:
    root, lines = read_xml(path, encoding)
    if root.tag != "annotation":
        raise DataError([f"{path}:1: not Pascal VOC, whose outer element is <annotation>"])
    stated = (root.findtext(f"size/{side}") for side in ("width", "height"))
    frame = labelled_frame(
        path, lines.get(root.find("size"), 1), next(stated), next(stated), size_wh
    )

    def parse_object(element: ElementTree.Element) -> Box:
        name = clean_name(element.findtext("name", ""))
        corners = [element.findtext(f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")]
        if not name or None in corners:
            raise ValueError("an object needs a <name>, and a <bndbox> with xmin, ymin, xmax, ymax")
        xy = list(map(number, corners))
        for attribute in element.findall("attributes/attribute[name='rotation']"):  # CVAT adds it.
            xy = turned_corners(xy, number(attribute.findtext("value")))
        difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
        return pixel_box(name, xy, frame, difficult)

    elements = root.findall("object")
    if not elements and root.find(".//bndbox") is not None:
        raise DataError([f"{path}:1: not Pascal VOC, whose boxes lie in <annotation><object>"])
    return collect(parse_each(path, ((lines[x], x) for x in elements), parse_object))
