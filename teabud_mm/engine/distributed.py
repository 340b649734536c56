"""Several processes on CPUs, where MMEngine and torch assume GPUs."""

import torch
from torch import Tensor, nn
from torch.distributed.nn import all_reduce


class CpuSyncBatchNorm(nn.BatchNorm2d):
    """Statistics over all processes' batches. Torch's own refuses tensors on a CPU."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return super().forward(input)
        assert self.running_mean is not None and self.running_var is not None and self.momentum
        variance, mean = (x.double() for x in torch.var_mean(input, (0, 2, 3), correction=0))
        count = torch.full_like(mean, input.numel() // len(mean))
        count, total, squares = all_reduce(
            torch.stack([count, count * mean, count * (variance + mean**2)])
        )
        mean, variance = (total / count).float(), (squares / count - (total / count) ** 2).float()
        with torch.no_grad():
            self.running_mean.lerp_(mean, self.momentum)
            self.running_var.lerp_(variance * (count / (count - 1)).float(), self.momentum)
        scale = self.weight * (variance + self.eps).rsqrt()
        return torch.addcmul(
            self.bias[:, None, None], input - mean[:, None, None], scale[:, None, None]
        )


def share_batch_norms_on_cpu(model: nn.Module) -> None:
    for module in model.modules():
        if type(module) is nn.SyncBatchNorm:
            module.__class__ = CpuSyncBatchNorm  # type: ignore[assignment]
