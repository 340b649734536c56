"""The reference recipe's schedule, as functions of the batch number alone.

Nothing here has state, so a resumed run cannot drift from an unbroken one.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """Linear decay by epoch, under a linear warm-up by batch.

    Attributes:
        batch_size: Images in a batch, over all processes.
        nominal_batch_size: Gradients are summed over as many batches as come nearest to this
            many images. None steps after every batch.
        final_lr: The learning rate falls towards this fraction of its start.
    """

    epochs: int
    batches_per_epoch: int
    batch_size: int
    nominal_batch_size: int | None = 64
    final_lr: float = 0.01
    warmup_epochs: float = 3
    min_warmup_batches: int = 100
    warmup_bias_lr: float = 0.1
    warmup_momentum: float = 0.8

    def learning_rate(self, batch: int, initial: float, is_bias: bool) -> float:
        remaining = 1 - batch // self.batches_per_epoch / self.epochs
        target = initial * (self.final_lr + (1 - self.final_lr) * remaining)
        return self._warm_up(batch, self.warmup_bias_lr if is_bias else 0, target)

    def momentum(self, batch: int, final: float) -> float:
        return self._warm_up(batch, self.warmup_momentum, final)

    def weight_decay(self, nominal: float) -> float:
        """Summed gradients grow with the images in a step, and the decay keeps pace."""
        return nominal * max(round(self._batches_per_step), 1) / self._batches_per_step

    def step_batches(self) -> set[int]:
        """Return the batches after which the optimizer steps."""
        steps, last = set(), -1
        for batch in range(self.epochs * self.batches_per_epoch):
            if batch - last >= round(self._warm_up(batch, 1, self._batches_per_step)):
                steps.add(batch)
                last = batch
        return steps

    @property
    def _batches_per_step(self) -> float:
        return (self.nominal_batch_size or self.batch_size) / self.batch_size

    def _warm_up(self, batch: int, start: float, end: float) -> float:
        length = max(round(self.warmup_epochs * self.batches_per_epoch), self.min_warmup_batches)
        if not self.warmup_epochs or batch >= length:
            return end
        return start + (end - start) * batch / length
