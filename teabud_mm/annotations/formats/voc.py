"""Pascal VOC xml. A file belongs to the image of the same name, whatever path it records."""

from pathlib import Path
from xml.etree import ElementTree
from xml.parsers.expat import ErrorString

from teabud_mm.annotations.formats.boxes import Box, Labels, labelled_frame, number, pixel_box
from teabud_mm.annotations.text import clean_name, parse_each
from teabud_mm.errors import DataError


def parse_voc(path: Path, text: str, size_wh: tuple[int, int]) -> Labels:
    if "<!ENTITY" in text:
        line = text.count("\n", 0, text.index("<!ENTITY")) + 1
        raise DataError([f"{path}:{line}: declares xml entities, which can expand without bound"])
    parser: ElementTree.XMLPullParser = ElementTree.XMLPullParser(["start"])
    lines: dict[object, int] = {}
    try:
        for line, content in enumerate(text.splitlines(keepends=True) or [""], 1):
            parser.feed(content if lines else content.lstrip())
            lines.update((event[-1], line) for event in parser.read_events())
        parser.close()
    except ElementTree.ParseError as error:
        raise DataError([f"{path}:{line}: not valid xml: {ErrorString(error.code)}"]) from error
    root = next(iter(lines))
    if not isinstance(root, ElementTree.Element) or root.tag != "annotation":
        raise DataError([f"{path}:1: not Pascal VOC, whose outer element is <annotation>"])

    (frame,) = parse_each(
        path,
        [(lines.get(root.find("size"), 1), root)],
        lambda _: labelled_frame(
            root.findtext("size/width"), root.findtext("size/height"), size_wh
        ),
    )

    def parse_object(element: ElementTree.Element) -> Box:
        name = clean_name(element.findtext("name", ""))
        corners = [element.findtext(f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")]
        if not name or None in corners:
            raise ValueError("an object needs a <name>, and a <bndbox> with xmin, ymin, xmax, ymax")
        difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
        return pixel_box(name, list(map(number, corners)), frame, difficult)

    objects = ((lines[element], element) for element in root.findall("object"))
    return Labels(parse_each(path, objects, parse_object))
