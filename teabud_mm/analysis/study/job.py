"""``teabud study`` as a library call."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from teabud_mm.analysis.external import score_predictions
from teabud_mm.analysis.study import charts, tables
from teabud_mm.analysis.study.plan import Row, plan_rows, shared_choices, with_data
from teabud_mm.analysis.study.results import RowResult, read_outcome, read_scores
from teabud_mm.analysis.study.runs import train_missing
from teabud_mm.config.resolving import READING
from teabud_mm.devices import stop_if_card_unused, use_device
from teabud_mm.errors import UserError
from teabud_mm.figures import chart_files
from teabud_mm.files import write_atomically
from teabud_mm.outputs import OutputFolder

TABLES = ("results.md", "results.tex", "results.csv")
STUDY_FILES = (*TABLES, *chart_files("radar", "map_curves", "pr_curves"), "detections.jpg")


def study(
    names: Sequence[str],
    work_dir: Path,
    seeds: Sequence[int] = (0, 1, 2),
    jobs: int | None = None,
    device: str | None = None,
    **settings: Any,
) -> tuple[str, list[str]]:
    """Return the table of what is done, as Markdown, and a line for each run that failed.

    Args:
        names: One of the papers' tables, or configs; and any files of COCO predictions.
    """
    folder, seeds = OutputFolder(work_dir, "study"), list(dict.fromkeys(seeds))
    folder.check(STUDY_FILES)
    use_device(device)
    stop_if_card_unused()
    files = [Path(name) for name in names if name.lower().endswith(".json")]
    configs = [name for name in names if Path(name) not in files]
    if not configs or len({Path(name).stem.casefold() for name in names}) < len(names):
        raise UserError("a study needs a config, and no two rows may have the same file name")
    settings |= shared_choices(configs, **settings)
    rows, labelled = with_data(plan_rows(configs, work_dir, **settings), work_dir)
    with folder:
        for row in rows:
            row.claim_folder()
        external = [_score_file(file, rows[0], work_dir / file.stem) for file in files]
        failures = train_missing(rows, seeds, jobs)
        done = [(row, own) for row in rows if (own := list(filter(row.is_done, seeds)))]
        if not done or done[0][0] is not rows[0]:
            raise UserError(
                "\n  ".join(["no run of the first row, the baseline, ended well:", *failures])
            )
        photo = labelled.splits[rows[0].split][0].path
        trained = [read_outcome(row, own, photo) for row, own in done]
        same_data = [
            x
            for x, (row, _) in zip(trained, done, strict=True)
            if row.data_digest == rows[0].data_digest
        ] + external
        if other := next((x for x in same_data if x.images != trained[0].images), None):
            raise UserError(
                f"{other.title} and {trained[0].title} have trained on different photos of the "
                f"{other.split} split, so their scores cannot be compared"
            )
        outcomes = trained + external
        table = tables.markdown(outcomes)
        folder.claim(STUDY_FILES)
        write_atomically(work_dir / "results.md", table.encode())
        write_atomically(work_dir / "results.tex", tables.latex(outcomes).encode())
        write_atomically(work_dir / "results.csv", tables.spreadsheet(outcomes).encode("utf-8-sig"))
        charts.plot_radar(trained, work_dir / "radar.png")
        charts.plot_curves(trained, work_dir / "map_curves.png")
        charts.plot_pr_curves(outcomes, work_dir / "pr_curves.png")
        charts.plot_detections(same_data, labelled, work_dir / "detections.jpg")
    return table, failures


def _score_file(file: Path, baseline: Row, folder: Path) -> RowResult:
    settings = {name: baseline.cfg.get(name) for name in ("single_class", "allow_leaks", *READING)}
    score_predictions(file, baseline.cfg.data, folder, baseline.split, **settings)
    return read_scores(file.stem, [folder / "metrics.json"])
