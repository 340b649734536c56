"""A study's table as Markdown, LaTeX and CSV. The first row is the baseline."""

import csv
import io
import re
from collections.abc import Sequence

from teabud_mm.analysis.study.results import KEYS, MAPS, SCORES, SIGNIFICANCE, RowResult
from teabud_mm.runtime.writers import as_text

HEADINGS = (
    "Model",
    "Seeds",
    *SCORES.values(),
    *(f"Δ {SCORES[key]}" for key in MAPS),
    "Params (M)",
    "GFLOPs",
    "Size (MB)",
    "Latency (ms)",
    "FPS",
)
MAX_TICKS = 6
_LATEX = {"±": r"$\pm$", "≈": r"$\approx$", "Δ": r"$\Delta$", "\\": r"\textbackslash{}"}
_LATEX |= {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}"} | {x: f"\\{x}" for x in "&%$#_{}"}
_LATEX["✓"] = r"$\surd$"  # \checkmark would need a package.
_LATEX |= {x: f"${x}$" for x in "<>|"} | {x: f"{{{x}}}" for x in "[*"}


def _legend(outcomes: Sequence[RowResult]) -> str:
    speeds = [outcome.speed for outcome in outcomes if outcome.speed]
    sizes = " or ".join(dict.fromkeys(str(speed["imgsz"]) for speed in speeds))
    left_out = max(outcome.left_out_images for outcome in outcomes)
    return (
        f"Percent on the {outcomes[0].split} split under COCO's protocol"
        + f", without {left_out} leaked photos" * bool(left_out)
        + ": mean ± standard deviation over seeds. Δ is against the first row; ≈ marks one inside "
        f"seed noise (Welch's t-test at {SIGNIFICANCE}), and ? one that a single seed cannot test. "
        f"GFLOPs and speed are at {sizes} px; speed is of PyTorch in float32 at batch 1, with NMS, "
        f"on {speeds[0]['device']}."
    )


def _ticked(outcomes: Sequence[RowResult]) -> list[str]:
    """Return the modules that the rows add to the first, if they are few, as in an ablation."""
    added = dict.fromkeys(
        x for row in outcomes for x in row.modules if x not in outcomes[0].modules
    )
    return list(added) if len(added) <= MAX_TICKS else []


def _rows(outcomes: Sequence[RowResult]) -> list[list[str]]:
    modules = _ticked(outcomes)
    rows = [list(HEADINGS), *(_cells(outcome, outcomes[0]) for outcome in outcomes)]
    ticks = [modules, *(["✓" * (x in outcome.modules) for x in modules] for outcome in outcomes)]
    return [[row[0], *own, *row[1:]] for row, own in zip(rows, ticks, strict=True)]


def _cells(outcome: RowResult, baseline: RowResult) -> list[str]:
    cells = [outcome.title, str(outcome.seeds)]
    for key in SCORES:
        deviation = outcome.deviation(key)
        cells.append(
            f"{outcome.mean(key):.1f}" + ("" if deviation is None else f" ± {deviation:.1f}")
        )
    for key in MAPS:
        doubt = " ≈" if min(outcome.seeds, baseline.seeds) > 1 else " ?"
        mark = "" if outcome.beyond_noise(baseline, key) else doubt
        gain = f"{outcome.mean(key) - baseline.mean(key):+.1f}{mark}"
        cells.append("" if outcome is baseline else gain)
    size, speed = outcome.size, outcome.speed
    if not size or not speed:
        return cells + ["-"] * (len(HEADINGS) - len(cells))
    cells += [f"{size.fused_params / 1e6:.3f}", f"{size.gflops:.2f}", f"{size.size_mb:.1f}"]
    return [*cells, f"{speed['latency_ms']:.1f}", f"{speed['fps']:.1f}"]


def markdown(outcomes: Sequence[RowResult]) -> str:
    rows = _rows(outcomes)
    rows.insert(1, ["---"] * len(rows[0]))
    lines = (
        "| " + " | ".join(re.sub(r"[\\|*_`<\[&]", r"\\\g<0>", x) for x in row) + " |"
        for row in rows
    )
    return "\n".join([*lines, "", _legend(outcomes), ""])


def latex(outcomes: Sequence[RowResult]) -> str:
    escapes = str.maketrans(_LATEX)
    rows = _rows(outcomes)
    head, *body = (" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in rows)
    columns = "l" + "r" * (len(rows[0]) - 1)
    opening = [
        r"\begin{table*}",
        rf"\caption{{{_legend(outcomes).translate(escapes)}}}",
        rf"\begin{{tabular}}{{{columns}}}",
    ]
    ending = [r"\end{tabular}", r"\end{table*}", ""]
    return "\n".join([*opening, r"\hline", head, r"\hline", *body, r"\hline", *ending])


def spreadsheet(outcomes: Sequence[RowResult]) -> str:
    """Unrounded, and with the papers' protocol too."""
    records = []
    for outcome in outcomes:
        record: dict = dict(model=as_text(outcome.title), seeds=outcome.seeds)
        record |= {x: getattr(outcome, x) for x in ("split", "images", "left_out_images")}
        for key in KEYS:
            record |= {f"{key}_mean": outcome.mean(key), f"{key}_std": outcome.deviation(key)}
        for key in MAPS:
            record[f"{key}_gain"] = outcome.mean(key) - outcomes[0].mean(key)
            record[f"{key}_beyond_noise"] = outcome.beyond_noise(outcomes[0], key)
        record |= {x: getattr(outcome.size, x, None) for x in ("fused_params", "gflops", "size_mb")}
        record |= {
            x: (outcome.speed or {}).get(x) for x in ("latency_ms", "fps", "imgsz", "device")
        }
        records.append(record | {as_text(x): x in outcome.modules for x in _ticked(outcomes)})
    table = io.StringIO()
    writer = csv.DictWriter(table, list(records[0]))
    writer.writeheader()
    writer.writerows(records)
    return table.getvalue()
