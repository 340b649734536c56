"""Where a training step's time goes, by operator, on the GPU if there is one."""

import torch
from torch.profiler import profile

from benchmarks.inputs import detector

CUDA = torch.cuda.is_available()
DEVICE, BATCH = ("cuda", 32) if CUDA else ("cpu", 2)
KINDS = {
    "convolutions": ("conv",),
    "batch norm": ("batch_norm",),
    "MERCA's pooling and resizing": ("avg_pool", "bilinear"),
    "maxima and means": ("amax", "aten::mean", "aten::eq"),
}

if __name__ == "__main__":
    for name in ("yolo11n", "yolo_lmtb", "tsf_net"):
        model = detector(name).train().to(DEVICE, memory_format=torch.channels_last)
        images = torch.rand(BATCH, 3, 640, 640, device=DEVICE)
        images = images.contiguous(memory_format=torch.channels_last)
        boxes = torch.tensor(
            [
                [n % BATCH, 0, n % 500, n % 400, n % 500 + 40, n % 400 + 40.0]
                for n in range(30 * BATCH)
            ]
        )
        for _ in range(3):
            with profile() as run:
                with torch.autocast(DEVICE, enabled=CUDA):
                    losses = model(
                        images, dict(bboxes_labels=boxes, img_metas=[{}] * BATCH), "loss"
                    )
                sum(losses.values()).backward()
        field = "self_device_time_total" if CUDA else "self_cpu_time_total"
        times = {x.key: getattr(x, field) for x in run.key_averages() if x.key.startswith("aten::")}
        total = sum(times.values())
        shares = (
            f"{kind} {sum(times[key] for key in times if any(x in key for x in words)) / total:.1%}"
            for kind, words in KINDS.items()
        )
        print(f"{name}: {total / 1000 / BATCH:.0f} ms an image;", ", ".join(shares))
