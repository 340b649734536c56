"""Choosing between an NVIDIA card and the CPU.

MMEngine would pick MPS on Apple Silicon, which lacks operations that we use. It gets the CPU.
"""

import os
import platform
import re
import shutil
import subprocess
from typing import NamedTuple

import torch
from torch import nn

from teabud_mm.errors import UserError
from teabud_mm.upstream.mmengine_device import set_mmengine_device

WHEELS = "https://download.pytorch.org/whl"
_chosen: torch.device | None = None
_fault: str | None = None  # Why the CPU was taken, if nobody asked for it.


class Card(NamedTuple):
    name: str
    driver: float
    capability: float


def current_device() -> torch.device:
    return _chosen or use_device(None)


def use_device(name: str | None) -> torch.device:
    """Make a device the one on which everything runs from now on.

    Args:
        name: ``cpu``, ``cuda``, ``cuda:1`` or a card's number. None takes a card if one works.
    """
    global _chosen, _fault
    asked = re.fullmatch(r"cpu|cuda|(?:cuda:)?(\d+)", name or "cuda")
    if not asked:
        raise UserError(f"--device is cpu, cuda or a card's number; {name} cannot run our models")
    index = int(asked[1]) if asked[1] else None
    _fault = fault = None if name == "cpu" else _cuda_fault(index)
    if fault and name:
        raise _unusable(fault, find_card())
    _chosen = torch.device("cpu" if name == "cpu" or fault else "cuda")
    if index is not None:
        _chosen = torch.device("cuda", index)
        torch.cuda.set_device(index)
    set_mmengine_device(_chosen.type)
    return _chosen


def stop_if_card_unused() -> None:
    """Nobody who has a card wants to train for days on the CPU, unless they said so."""
    current_device()
    if _fault and (card := find_card()):
        raise _unusable(_fault, card)


def prepare_determinism(model: nn.Module, device: torch.device) -> None:
    """Make ``randomness.deterministic`` work on CUDA, or name the layer that prevents it."""
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        for name, layer in model.named_modules():
            if isinstance(layer, nn.AdaptiveAvgPool2d) and layer.output_size not in (1, (1, 1)):
                raise UserError(
                    f"randomness.deterministic cannot work on CUDA with {name}, because torch has "
                    "no repeatable gradient for adaptive pooling. Turn it off, or pass --device cpu"
                )


def _unusable(fault: str, card: Card | None) -> UserError:
    cure = install_advice(card) if card else "No NVIDIA driver was found"
    return UserError(f"{fault}. {cure}\nTo go on without a card, pass --device cpu")


def device_name() -> str:
    device = current_device()
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.processor() or platform.machine()} CPU, {torch.get_num_threads()} thread(s)"


def find_card() -> Card | None:
    """Ask NVIDIA's driver, which knows of a card even if torch does not."""
    tool = shutil.which("nvidia-smi")
    if not tool or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    # A driver from before 2022 does not know the last field.
    for fields in ("name,driver_version,compute_cap", "name,driver_version"):
        command = [tool, f"--query-gpu={fields}", "--format=csv,noheader"]
        answer = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
        if found := re.match(r"(.+?), (\d+\.\d+)[\d.]*(?:, (\d+\.\d))?\s*$", answer, re.MULTILINE):
            return Card(found[1], float(found[2]), float(found[3] or 0))
    return None


def install_advice(card: Card) -> str:
    """CUDA 13 needs driver 580 and a card from 2018 or later. Cards from 2025 need CUDA 12.8."""
    if card.driver >= 580 and card.capability >= 7.5:
        build = "cu130"
    else:
        build = "cu128" if card.capability >= 10 else "cu126"
    first = "update NVIDIA's driver to 528 or later, and then " * (card.driver < 528)
    return (
        f"For this {card.name} with driver {card.driver}, {first}run:\n  pip uninstall -y torch "
        f"torchvision\n  pip install torch torchvision --index-url {WHEELS}/{build}"
    )


def _cuda_fault(index: int | None) -> str | None:
    own = f"torch {torch.__version__}"
    if not torch.cuda.is_available():
        return (
            f"{own} cannot use CUDA here" if torch.version.cuda else f"{own} was built without CUDA"
        )
    if index is not None and index >= torch.cuda.device_count():
        raise UserError(f"there is no card {index}; torch sees {torch.cuda.device_count()}")
    major, minor = torch.cuda.get_device_capability(index)
    # Compiled code runs on later cards of its own generation, and PTX on all later ones.
    for kind, number in re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list())):
        if int(number) <= 10 * major + minor and (kind == "compute" or int(number) // 10 == major):
            return None
    return (
        None if torch.version.hip else f"{own} has no code for a card of capability {major}.{minor}"
    )
