"""The ``teabud`` command. A command imports torch only when it runs, so that help is quick."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence

from teabud_mm import __version__
from teabud_mm.cli import (
    bench,
    check,
    demo,
    deploy,
    heatmap,
    import_weights,
    info,
    predict,
    publish,
    selftest,
    serve,
    split,
    study,
    test,
    train,
)
from teabud_mm.cli.startup import import_mm_stack
from teabud_mm.errors import UserError

COMMANDS = dict(
    demo=demo,
    train=train,
    test=test,
    info=info,
    check=check,
    split=split,
    deploy=deploy,
    predict=predict,
    serve=serve,
    selftest=selftest,
    bench=bench,
    study=study,
    heatmap=heatmap,
    publish=publish,
) | {"import-weights": import_weights}
NEED_MM_STACK = ("demo", "train", "test", "info", "deploy", "study", "heatmap", "import-weights")
MM_STACK = ("torch", "torchvision", "mmengine", "mmcv", "mmdet", "mmyolo")
CURES = (
    dict.fromkeys(
        MM_STACK, "Install teabud_mm with its extra [lite], or with [mm] beside a compiled mmcv"
    )
    | dict.fromkeys(
        deploy.STACK,
        "Install teabud_mm with its extra [deploy], and then `pip install --no-deps mmdeploy`",
    )
    | dict.fromkeys(("fastapi", "uvicorn"), "Install teabud_mm with its extra [serve]")
    | dict.fromkeys(
        ("pytorch_grad_cam", "ttach", "sklearn"),
        "Install teabud_mm with its extra [heatmap], and then `pip install --no-deps grad-cam`",
    )
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="teabud", description="Detect tea buds.")
    parser.add_argument("--version", action="version", version=f"teabud_mm {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    arguments = vars(parser.parse_args(argv))
    command = arguments.pop("command")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may lie outside its encoding.
    warnings.filterwarnings("ignore", "torch.meshgrid")  # MMDetection's, and harmless.
    warnings.filterwarnings("ignore", "Image size .* could be decompression bomb")
    try:
        if command in NEED_MM_STACK:
            import_mm_stack()
        return COMMANDS[command].run(**arguments) or 0
    except KeyboardInterrupt:
        return 130
    except (UserError, OSError) as error:
        message = str(error)
    except ModuleNotFoundError as error:
        if error.name not in CURES:
            raise
        message = f"{error.name} is missing. {CURES[error.name]}"
    print(f"teabud {command}: error: {message}", file=sys.stderr)
    return 2
