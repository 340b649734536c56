"""Muon (Jordan et al., 2024) for convolutions, and AdamW for everything else.

PyTorch's own Muon takes only matrices, and computes in bfloat16, which most CPUs emulate.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from teabud_mm.registry import OPTIMIZERS

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5
# Updates get the size of a typical AdamW update, so one rate serves both (Liu et al., 2025).
ADAM_RMS = 0.2


def orthogonalise(matrix: Tensor) -> Tensor:
    """Keep the singular vectors, and bring all but the faintest singular values near 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / matrix.norm().clamp(min=1e-12)
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x.T if tall else x


@OPTIMIZERS.register_module()
class Muon(torch.optim.AdamW):
    """Moves a convolution equally far in every direction of its momentum.

    A few directions dominate a gradient, and a short run never gets to learn the others.
    """

    def __init__(
        self,
        params: Iterable,
        lr: float,
        betas: tuple[float, float] = (0.9, 0.99),
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr, betas, weight_decay=weight_decay, foreach=True)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        held = {}
        for group in self.param_groups:
            for param in group["params"]:
                if param.grad is not None and param.ndim == 4 and min(param.shape[:2]) > 1:
                    self._move(param, param.grad, group)
                    held[param], param.grad = param.grad, None  # Hidden from AdamW.
        super().step()
        for param, gradient in held.items():
            param.grad = gradient

    def _move(self, param: Tensor, gradient: Tensor, group: dict) -> None:
        state, beta = self.state[param], group["betas"][0]
        if not state:  # AdamW expects a step count in every state that it loads.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(param))
        ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - beta), beta).flatten(1)
        param.mul_(1 - group["lr"] * group["weight_decay"])
        size = group["lr"] * ADAM_RMS * max(ahead.shape) ** 0.5
        param.sub_(orthogonalise(ahead).reshape(param.shape), alpha=size)
