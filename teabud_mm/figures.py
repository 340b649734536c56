"""Figures drawn without pyplot, so that they need no screen."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure

CHINESE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "SimHei")
MAX_LEGEND_CLASSES = 20


@contextmanager
def saved_figure(path: Path, size: tuple[float, float], pdf: bool = False) -> Iterator[Figure]:
    """Yield a figure, and save it. With ``pdf``, a PDF of the same name is saved too."""
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(font for font in CHINESE_FONTS if font in installed)]
    # Class names are the user's text, in which a dollar sign is no formula.
    # Journals refuse the Type 3 fonts that a PDF would otherwise get.
    with rc_context({"font.family": fonts, "text.parse_math": False, "pdf.fonttype": 42}):
        figure = Figure(size, dpi=120, layout="constrained")
        yield figure
        figure.savefig(path)
        if pdf:
            figure.set_layout_engine("none")  # The layout is done, and doing it again is slow.
            figure.savefig(path.with_suffix(".pdf"))


def chart_files(*stems: str) -> tuple[str, ...]:
    return tuple(f"{stem}.{suffix}" for stem in stems for suffix in ("png", "pdf"))
