"""Where the packaged configs and weights are."""

from pathlib import Path

import yaml

from teabud_mm.errors import UserError

_PACKAGE = Path(__file__).parent
# A wheel carries the configs inside the package; a checkout keeps them beside it.
CONFIG_DIR = (
    _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
)
STARTER = _PACKAGE / "starter"  # A bundle, which also holds its checkpoint.
CONFIGS = {
    path.stem: path
    for pattern in ("*.py", "baselines/*.py", "ablations/*/*.py")
    for path in sorted(CONFIG_DIR.glob(pattern))
}
RECIPES = {path.stem: path for path in sorted(CONFIG_DIR.glob("_base_/recipes/*.py"))}
DATASETS = {path.stem: path for path in sorted(CONFIG_DIR.glob("_base_/datasets/*.yaml"))}
DEPLOY_CONFIGS = {path.stem: path for path in sorted(CONFIG_DIR.glob("deploy/*.py"))}
UNLABELLED = ("background", "skip")  # What a photo without any label file may be.
STUDIES = yaml.safe_load((CONFIG_DIR / "_base_/studies.yaml").read_bytes())


def find_config(name_or_path: str) -> Path:
    """Return the file of a path, or of a packaged config's name such as ``yolo_lmtb``."""
    if Path(name_or_path).is_file():
        return Path(name_or_path)
    if name_or_path not in CONFIGS:
        raise UserError(
            f"{name_or_path} is neither a file nor a packaged config ({', '.join(CONFIGS)})"
        )
    return CONFIGS[name_or_path]


def is_starter(name: str | Path) -> bool:
    """``starter`` names the weights that ship with the package, unless a file has that name."""
    return str(name) == "starter" and not Path(name).exists()


def find_checkpoint(name: str | Path) -> Path:
    return STARTER / "starter.pth" if is_starter(name) else Path(name)
