"""``teabud study`` as a library call."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from teabud_mm.analysis.study import charts, tables
from teabud_mm.analysis.study.plan import plan_rows, with_data
from teabud_mm.analysis.study.results import read_outcome
from teabud_mm.analysis.study.runs import train_missing
from teabud_mm.errors import UserError
from teabud_mm.files import write_atomically
from teabud_mm.outputs import OutputFolder

FILES = ("results.md", "results.tex", "results.csv", "radar.png", "map_curves.png")


def study(
    names: Sequence[str],
    work_dir: Path,
    seeds: Sequence[int] = (0, 1, 2),
    jobs: int | None = None,
    **settings: Any,
) -> tuple[str, list[str]]:
    """Return the table of what is done, as Markdown, and a line for each run that failed."""
    folder, seeds = OutputFolder(work_dir, "study"), list(dict.fromkeys(seeds))
    folder.check(FILES)
    rows = with_data(plan_rows(names, work_dir, **settings), work_dir)
    with folder:
        for row in rows:
            row.claim_folder()
        failures = train_missing(rows, seeds, jobs)
        done = [(row, list(filter(row.is_done, seeds))) for row in rows]
        if not done[0][1]:
            raise UserError(
                "\n  ".join(["no run of the first row, the baseline, ended well:", *failures])
            )
        outcomes = [read_outcome(row, own_seeds) for row, own_seeds in done if own_seeds]
        for row, outcome in zip((row for row, own in done if own), outcomes, strict=True):
            if row.cfg.data == rows[0].cfg.data and outcome.images != outcomes[0].images:
                raise UserError(
                    f"{row.title} and {rows[0].title} start from weights that have seen different "
                    f"photos of the {row.split} split, so their scores cannot be compared"
                )
        table = tables.markdown(outcomes)
        folder.claim(FILES)
        write_atomically(work_dir / "results.md", table.encode())
        write_atomically(work_dir / "results.tex", tables.latex(outcomes).encode())
        write_atomically(work_dir / "results.csv", tables.spreadsheet(outcomes).encode("utf-8-sig"))
        charts.plot_radar(outcomes, work_dir / "radar.png")
        charts.plot_curves(outcomes, work_dir / "map_curves.png")
    return table, failures
