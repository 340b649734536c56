"""Grad-CAM of several detectors side by side: YOLO-LMTB's Figure 8 and TSF-Net's Figure 13."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import torch
from pytorch_grad_cam import GradCAM
from torch import Tensor, nn

from teabud_mm.checkpoints.format import read_checkpoint
from teabud_mm.checkpoints.saved_model import OwnBlockError, saved_config
from teabud_mm.errors import UserError
from teabud_mm.figures import saved_figure
from teabud_mm.inference import TorchNetwork, open_checkpoint
from teabud_mm.outputs import OutputFolder
from teabud_mm.runtime.drawing import preview
from teabud_mm.runtime.letterbox import read_letterboxed
from teabud_mm.runtime.network import normalise

MAX_PANELS = 60
PANEL_SIDE = 640


class _Evidence(nn.Module):
    """The number to explain: the summed scores that reach the threshold, or else the best one."""

    def __init__(self, detector: nn.Module, confidence: float) -> None:
        super().__init__()
        self.detector, self.confidence = detector, confidence

    def forward(self, images: Tensor) -> Tensor:
        scores = torch.cat([logits.flatten(1) for logits in self.detector(images)[0]], 1).sigmoid()
        return (scores * (scores >= scores.max().clamp(max=self.confidence))).sum(1)


def heat(network: TorchNetwork, photo: Path, layers: Sequence[str] = ()) -> np.ndarray:
    """Return a map from 0 to 1 over the photo, at the size at which the model saw it.

    By default it is the mean over the neck's outputs, since each object shows on one level only.
    """
    detector, spec = network.detector, network.spec
    pixels, placement = read_letterboxed(photo, spec.size_wh)
    images = torch.from_numpy(normalise(network.in_model_order(pixels), spec))
    evidence = _Evidence(detector, spec.confidence)
    if not layers and not hasattr(detector.neck, "nodes"):
        raise UserError("this neck is not one of ours; name a layer with --layer")
    maps = []
    # One layer at a time: the library pairs activations with gradients by their order alone.
    for name in layers or [f"neck.nodes.{name}" for name in detector.neck.outputs]:
        try:
            cam = GradCAM(evidence, [detector.get_submodule(name)])
            maps.append(cam(images.to(network.device).requires_grad_(), [torch.sum])[0])
        except (AttributeError, ValueError) as error:
            raise UserError(
                f"{name} is no layer with one feature map that the scores depend on; "
                "`teabud info CONFIG` lists the layers"
            ) from error
        cam.activations_and_grads.release()
    left, top = placement.offset_xy
    width, height = np.multiply(placement.photo_wh, placement.scale_xy).round().astype(int)
    mean = np.mean(maps, 0)[top : top + height, left : left + width]
    return mean / max(mean.max(), 1e-12)


def _open_all(
    paths: Sequence[Path], configs: Sequence[str], size_wh: tuple[int, int] | None
) -> list[TorchNetwork]:
    """The configs go, in order, to the checkpoints that need one. A single one serves them all."""
    checkpoints, needy = list(map(read_checkpoint, paths)), []
    for index, checkpoint in enumerate(checkpoints if configs else ()):
        try:
            saved_config(checkpoint)
        except OwnBlockError:
            needy.append(index)
    if len(configs) == len(paths) or not needy:
        needy = list(range(len(paths) if configs else 0))
    if len(configs) not in (1, len(needy)):
        raise UserError(f"give one --config for each of {', '.join(str(paths[x]) for x in needy)}")
    chosen = dict(zip(needy, cycle(configs)))
    return [open_checkpoint(x, chosen.get(index), size_wh) for index, x in enumerate(checkpoints)]


def draw_heatmaps(
    checkpoints: Sequence[Path],
    photos: Sequence[Path],
    out: Path,
    layers: Sequence[str] = (),
    configs: Sequence[str] = (),
    size_wh: tuple[int, int] | None = None,
) -> None:
    """A row for each photo, with the photo itself and then a column for each checkpoint."""
    columns = len(checkpoints) + 1
    if len(photos) * columns > MAX_PANELS:
        raise UserError(f"a figure holds {MAX_PANELS} panels, so {MAX_PANELS // columns} photos")
    if out.suffix.lower() not in (".png", ".jpg", ".pdf", ".svg"):
        raise UserError(f"{out} must end in .png, .jpg, .pdf or .svg")
    folder = OutputFolder(out.parent, "heatmap", "--out")
    folder.check([out.name])
    networks = _open_all(checkpoints, configs, size_wh)
    pictures = [preview(photo, PANEL_SIDE)[..., ::-1] for photo in photos]
    heights = [picture.shape[0] / picture.shape[1] for picture in pictures]
    with folder, saved_figure(out, (4 * columns, min(4 * sum(heights), 200) + 0.4)) as figure:
        grid = figure.subplots(len(photos), columns, squeeze=False, height_ratios=heights)
        for row, photo, picture in zip(grid, photos, pictures, strict=True):
            for axes in row:
                axes.imshow(picture)
                axes.axis("off")
            for axes, network in zip(row[1:], networks, strict=True):
                values = cv2.resize(heat(network, photo, layers), picture.shape[1::-1])
                axes.imshow(values, cmap="jet", alpha=0.5, vmin=0, vmax=1)
        for axes, path in zip(grid[0, 1:], checkpoints, strict=True):
            axes.set_title("/".join(path.parts[-3:]), size=10)
        folder.claim([out.name])
