"""The ``teabud`` command. A command imports torch only when it runs, so that help is quick."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from teabud_mm import __version__
from teabud_mm.cli import deploy
from teabud_mm.cli.startup import import_mm_stack
from teabud_mm.errors import UserError

# Each command is the module of its name. The help lists them in this order.
NEED_MM_STACK = ("demo", "train", "test", "info", "study", "heatmap", "import-weights", "deploy")
OTHERS = ("publish", "check", "split", "convert", "sample", "predict", "serve", "selftest", "bench")
COMMANDS = {x: import_module(f"{__name__}.{x.replace('-', '_')}") for x in NEED_MM_STACK + OTHERS}
MM_STACK = ("torch", "torchvision", "mmengine", "mmcv", "mmdet", "mmyolo")
# For a module that is missing, what to install.
EXTRAS = {
    MM_STACK: "[lite], or with [mm] beside a compiled mmcv",
    deploy.STACK: "[deploy], and then `pip install --no-deps mmdeploy`",
    ("fastapi", "uvicorn"): "[serve]",
    ("timm",): "[pretrained]",
    (
        "pytorch_grad_cam",
        "ttach",
        "sklearn",
    ): "[heatmap], and then `pip install --no-deps grad-cam`",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="teabud", description="Detect tea buds.")
    parser.add_argument("--version", action="version", version=f"teabud_mm {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    arguments = vars(parser.parse_args(argv))
    return run_command(arguments.pop("command"), arguments)


def run_command(command: str, arguments: dict) -> int:
    """Run a command and return its exit status. A user's mistake becomes one message."""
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
        extra = next((EXTRAS[names] for names in EXTRAS if error.name in names), None)
        if not extra:
            raise
        message = f"{error.name} is missing. Install teabud_mm with its extra {extra}"
    print(f"teabud {command}: error: {message}", file=sys.stderr)
    return 2
