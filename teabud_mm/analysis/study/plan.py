"""Which runs a study consists of. All its rows share the data and the recipe."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmengine import Config

from teabud_mm.annotations import LabelledSet
from teabud_mm.annotations.layout import portable_name
from teabud_mm.config.input_size import choose_size, largest_box
from teabud_mm.config.loading import data_or_default, load_config
from teabud_mm.config.recipes import SIZED_BY_LABELS, fit_recipe, recipe_if_other
from teabud_mm.config.resolving import read_config_data, resolve
from teabud_mm.config.values import differences, plain, without_keys
from teabud_mm.config_files import STUDIES, find_config
from teabud_mm.errors import UserError
from teabud_mm.files import write_json
from teabud_mm.outputs import OutputFolder


@dataclass(frozen=True)
class Row:
    """One config of a study.

    Attributes:
        arguments: Those of ``jobs.train``, without the folder and the seed.
        split: The split that the table reports.
        data_digest: Stands for the photos and labels, so that a change to them is noticed.
    """

    title: str
    folder: Path
    cfg: Config
    arguments: dict
    split: str = "val"
    data_digest: str = ""

    def run_folder(self, seed: int) -> Path:
        return self.folder / f"seed{seed}"

    def metrics_file(self, seed: int) -> Path:
        return (
            self.run_folder(seed)
            / ("best_on_test" if self.split == "test" else "")
            / "metrics.json"
        )

    def is_done(self, seed: int) -> bool:
        return self.metrics_file(seed).is_file()

    def claim_folder(self) -> None:
        """Results that were made under other settings or data must not be taken for this row's."""
        file = self.folder / "row.json"
        current = without_keys(plain(self.cfg.to_dict()), ["num_workers"]) | dict(
            data_digest=self.data_digest
        )
        if file.exists() and any(self.folder.glob("seed*/*.pth")):
            saved = json.loads(file.read_bytes())
            changed = list(differences(saved, current | dict(data_digest=saved.get("data_digest"))))
            if not changed and saved.get("data_digest") != self.data_digest:
                raise UserError(
                    f"the photos or labels of {self.cfg.data} have changed since the runs in "
                    f"{self.folder}, so new runs cannot be averaged with them. Restore the data, "
                    "or pass another --work-dir"
                )
            if changed:
                raise UserError(
                    f"{self.folder} holds runs with other settings: {'; '.join(changed[:5])}. "
                    "Repeat the first command's options, or pass another --work-dir"
                )
            return
        with OutputFolder(self.folder, "study") as folder:
            folder.claim([file.name])
            write_json(file, current)


def plan_rows(
    names: Sequence[str],
    work_dir: Path,
    cfg_options: dict | None = None,
    default_size: dict | None = None,
    **settings: Any,
) -> list[Row]:
    """``names`` are one table, or configs. The first row is the baseline."""
    if len(names) == 1 and names[0] in STUDIES:
        table = STUDIES[names[0]]
        configs, shared = table["rows"], dict(recipe=table["recipe"], data=table["data"])
    else:
        configs = {find_config(name).stem: name for name in names}
        first = load_config(names[0], cfg_options)
        shared = dict(recipe=first.recipe, data=first.data)
    # A row must not choose a recipe for itself, since the others might choose differently.
    cfg_options = (cfg_options or {}) | dict(auto_recipe=False)
    rows = []
    for title, config in configs.items():
        own, chosen = load_config(config), dict(settings)
        chosen["recipe"] = chosen.get("recipe") or recipe_if_other(own, shared["recipe"])
        chosen["data"] = chosen.get("data") or data_or_default(own, shared["data"])
        if default_size and not own.imgsz:
            chosen |= default_size
        cfg = load_config(config, cfg_options, **chosen)
        cfg.data = portable_name(cfg.data)
        cfg.pop("given_keys")
        arguments = dict(chosen, config=config, cfg_options=cfg_options)
        rows.append(Row(title, work_dir / Path(config).stem, cfg, arguments))
    return rows


def shared_choices(names: Sequence[str], cfg_options: dict | None = None, **settings: Any) -> dict:
    """Let the first row choose the recipe and the size for all, where the user has named none."""
    first = plan_rows(names, Path(), cfg_options, **settings)[0].cfg
    labelled = read_config_data(first, ["train", "val"])
    train, choices, changes = labelled.splits["train"], [], {}
    first.auto_recipe = names[0] not in STUDIES and not settings.get("recipe")
    if reason := fit_recipe(first, len(train)):
        choices.append(reason)
        changes["recipe"] = first.recipe
    rows = plan_rows(names, Path(), cfg_options, **settings | changes)
    if unsized := [
        row.cfg for row in rows if not row.cfg.imgsz and row.cfg.recipe in SIZED_BY_LABELS
    ]:
        # The size must suit the model that can draw the least.
        tightest = min(unsized, key=largest_box)
        choices.append(choose_size(tightest, labelled, train))
        changes["default_size"] = dict(imgsz=tightest.imgsz, tile_scale=tightest.tile_scale)
    print(*choices, sep="\n", end="\n" * bool(choices))
    return changes


def with_data(rows: Sequence[Row], work_dir: Path) -> tuple[list[Row], LabelledSet]:
    """Read each row's data, so that a fault shows now and not hours later.

    The val split chooses each run's epoch, which flatters its score. So the table reports the test
    split, if every row's data has one with labels.

    Returns:
        The rows, and the first row's data.
    """
    read: dict[tuple, tuple[LabelledSet, str]] = {}
    keys = [(row.cfg.data, row.cfg.single_class) for row in rows]
    for row, key in zip(rows, keys, strict=True):
        if key not in read:
            labelled = read_config_data(row.cfg, None)
            labelled.refuse_output(work_dir, "pass another --work-dir")
            read[key] = labelled, labelled.digest(labelled.splits)
        resolve(row.cfg, read[key][0])
    tested = all(
        any(len(x.objects) for x in own.splits.get("test", ())) for own, _ in read.values()
    )
    split = "test" if tested else "val"
    rows = [
        replace(row, split=split, data_digest=read[key][1])
        for row, key in zip(rows, keys, strict=True)
    ]
    return rows, read[keys[0]][0]
