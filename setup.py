from pathlib import Path

from setuptools import find_packages, setup


def requirements(*names: str) -> list[str]:
    files = [Path(__file__).parent / "requirements" / f"{name}.txt" for name in names]
    lines = [line for file in files for line in file.read_text().splitlines()]
    return [line for line in lines if line and not line.startswith("#")]


# configs/ stays at the top level, where MM users look for it, and ships as teabud_mm/configs.
config_files = [*Path("configs").rglob("*.py"), *Path("configs").rglob("*.yaml")]
config_folders = sorted({path.parent.parts for path in config_files})

setup(
    packages=find_packages(include=["teabud_mm*"])
    + [".".join(("teabud_mm", *parts)) for parts in config_folders],
    package_dir={"teabud_mm": "teabud_mm", "teabud_mm.configs": "configs"},
    package_data={"": ["*.yaml"], "teabud_mm": ["starter/*"], "teabud_mm.runtime.web": ["page/*"]},
    install_requires=requirements("core"),
    extras_require={
        "mm": requirements("mm"),
        "lite": requirements("mm", "lite"),
        "deploy": requirements("deploy"),
        "heatmap": requirements("heatmap"),
        "pretrained": requirements("pretrained"),
        "serve": requirements("serve"),
        "board": requirements("board", "serve"),
    },
)
