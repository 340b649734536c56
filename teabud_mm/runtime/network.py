"""What every back end offers the detector."""

from abc import ABC, abstractmethod

import cv2
import numpy as np

from teabud_mm.runtime.bundle import ModelSpec, Outputs


class Network(ABC):
    """Maps a letterboxed picture to the model's outputs. Several threads may use one.

    Attributes:
        max_in_flight: How many pictures it can work on at once.
        cores: How many successive calls it takes to visit every NPU core.
    """

    max_in_flight = 1
    cores = 1

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec

    def __call__(self, bgr: np.ndarray, alone: bool = True) -> Outputs:
        """``alone`` says that no other picture is in flight, so this one may take every core."""
        return self.run(self.in_model_order(bgr), alone)

    def in_model_order(self, bgr: np.ndarray) -> np.ndarray:
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB) if self.spec.channel_order == "RGB" else bgr

    @abstractmethod
    def run(self, pixels: np.ndarray, alone: bool) -> Outputs:
        """``pixels`` are H, W, 3 of uint8, in the model's channel order."""

    def close(self) -> None:  # noqa: B027
        """Release the device."""


def normalise(pixels: np.ndarray, spec: ModelSpec) -> np.ndarray:
    """Return the pixels as the network takes them: scaled, and 1, 3, H, W of float32."""
    batch = np.empty((1, 3, *pixels.shape[:2]), np.float32)
    for plane, channel, mean, std in zip(
        batch[0], cv2.split(pixels), spec.mean, spec.std, strict=True
    ):
        cv2.LUT(channel, (np.arange(256, dtype=np.float32) - mean) / np.float32(std), plane)
    return batch
