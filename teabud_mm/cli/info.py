"""Print a model's layers, parameters and GFLOPs."""

import argparse
import json
from dataclasses import asdict

from teabud_mm.cli.arguments import add_config_arguments, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("--classes", type=whole_number(1, 10_000), help="default: the config's, 1")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")


def run(
    config: str, imgsz: int | None, cfg_options: dict | None, classes: int | None, as_json: bool
) -> None:
    from teabud_mm.analysis.complexity import measure
    from teabud_mm.config.building import build_detector
    from teabud_mm.config.input_size import input_side
    from teabud_mm.config.loading import load_config

    cfg = load_config(config, cfg_options, imgsz=imgsz)
    model = measure(build_detector(cfg, classes), input_side(cfg))
    if as_json:
        print(json.dumps(asdict(model), indent=2))
        return
    print(f"{'layer':<36}{'type':<12}{'output':>14}{'params':>12}{'GFLOPs':>9}")
    for layer in model.layers:
        shape = "x".join(map(str, layer.output))
        print(f"{layer.name:<36}{layer.type:<12}{shape:>14}{layer.params:>12,}{layer.gflops:>9.3f}")
    print(
        f"\n{model.classes} class(es): {model.fused_params:,} fused parameters "
        f"({model.params:,} unfused), {model.gflops:.2f} GFLOPs at {model.imgsz} px, "
        f"{model.size_mb} MB in float16"
    )
    if model.deployed_params != model.fused_params:
        print(f"Deployed: {model.deployed_params:,} parameters, {model.deployed_gflops:.2f} GFLOPs")
