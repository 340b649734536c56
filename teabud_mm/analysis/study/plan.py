"""Which runs a study consists of. All its rows share the data and the recipe."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mmengine import Config

from teabud_mm.annotations.layout import portable_name
from teabud_mm.config.loading import data_or_default, load_config, recipe_if_other
from teabud_mm.config.values import differences, plain
from teabud_mm.config_files import STUDIES, find_config
from teabud_mm.errors import UserError
from teabud_mm.files import write_json


@dataclass(frozen=True)
class Row:
    """``arguments`` are those of ``jobs.train`` but for the folder and the seed."""

    title: str
    folder: Path
    cfg: Config
    arguments: dict

    def run_folder(self, seed: int) -> Path:
        return self.folder / f"seed{seed}"

    def is_done(self, seed: int) -> bool:
        return (self.run_folder(seed) / "metrics.json").is_file()

    def claim_folder(self) -> None:
        """Results that were made under other settings must not be taken for this row's."""
        file, current = self.folder / "row.json", plain(self.cfg.to_dict())
        if file.exists() and any(self.folder.glob("seed*/*.pth")):
            changed = list(differences(json.loads(file.read_bytes()), current))
            if changed:
                raise UserError(
                    f"{self.folder} holds runs with other settings: {'; '.join(changed[:5])}. "
                    "Repeat the first command's options, or pass another --work-dir"
                )
        self.folder.mkdir(parents=True, exist_ok=True)
        write_json(file, current)


def plan_rows(
    names: Sequence[str], work_dir: Path, cfg_options: dict | None = None, **settings: object
) -> list[Row]:
    """``names`` are one table, or configs. The first row is the baseline."""
    if len(names) == 1 and names[0] in STUDIES:
        table = STUDIES[names[0]]
        configs, shared = table["rows"], dict(recipe=table["recipe"], data=table["data"])
    else:
        configs = {find_config(name).stem: name for name in names}
        if len({title.casefold() for title in configs}) < len(names):
            raise UserError("two configs have the same file name; rename one")
        first = load_config(names[0], cfg_options)
        shared = dict(recipe=first.recipe, data=first.data)
    rows = []
    for title, config in configs.items():
        own, chosen = load_config(config), dict(settings)
        chosen["recipe"] = chosen.get("recipe") or recipe_if_other(own, shared["recipe"])
        chosen["data"] = chosen.get("data") or data_or_default(own, shared["data"])
        cfg = load_config(config, cfg_options, **chosen)
        cfg.data = portable_name(cfg.data)
        arguments = dict(chosen, config=config, cfg_options=cfg_options)
        rows.append(Row(title, work_dir / Path(config).stem, cfg, arguments))
    return rows
