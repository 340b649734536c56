"""``teabud study`` as a library call."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from teabud_mm.analysis.study import charts, tables
from teabud_mm.analysis.study.plan import plan_rows
from teabud_mm.analysis.study.results import read_outcome
from teabud_mm.analysis.study.runs import train_missing
from teabud_mm.annotations import read_dataset
from teabud_mm.config.resolving import resolve
from teabud_mm.errors import UserError
from teabud_mm.files import lock_folder, write_atomically


def study(
    names: Sequence[str],
    work_dir: Path,
    seeds: Sequence[int] = (0, 1, 2),
    jobs: int | None = None,
    **settings: Any,
) -> tuple[str, list[str]]:
    """Return the table of what is done, as Markdown, and a line for each run that failed."""
    rows, seeds = plan_rows(names, work_dir, **settings), list(dict.fromkeys(seeds))
    for row in rows:  # Faults in the data or a config show now, and not hours later.
        if not all(map(row.is_done, seeds)):
            labelled = read_dataset(row.cfg.data, single_class=row.cfg.single_class)
            resolve(row.cfg, labelled)
            labelled.refuse_output(work_dir, "pass another --work-dir")
    work_dir.mkdir(parents=True, exist_ok=True)
    with lock_folder(work_dir):
        for row in rows:
            row.claim_folder()
        failures = train_missing(rows, seeds, jobs)
        done = [(row, list(filter(row.is_done, seeds))) for row in rows]
        if not done[0][1]:
            raise UserError(
                "\n  ".join(["no run of the first row, the baseline, ended well:", *failures])
            )
        outcomes = [read_outcome(row, own_seeds) for row, own_seeds in done if own_seeds]
        table = tables.markdown(outcomes)
        write_atomically(work_dir / "results.md", table.encode())
        write_atomically(work_dir / "results.tex", tables.latex(outcomes).encode())
        write_atomically(work_dir / "results.csv", tables.spreadsheet(outcomes).encode("utf-8-sig"))
        charts.plot_radar(outcomes, work_dir / "radar.png")
        charts.plot_curves(outcomes, work_dir / "map_curves.png")
    return table, failures
