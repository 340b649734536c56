"""Figures drawn without pyplot, so that they need no screen."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure

CHINESE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "SimHei")
MAX_LEGEND_CLASSES = 20


@contextmanager
def saved_figure(path: Path, size: tuple[float, float]) -> Iterator[Figure]:
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(font for font in CHINESE_FONTS if font in installed)]
    # Class names are the user's text, in which a dollar sign is no formula.
    with rc_context({"font.family": fonts, "text.parse_math": False}):
        figure = Figure(size, dpi=120, layout="constrained")
        yield figure
        figure.savefig(path)
