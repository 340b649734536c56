"""Training a study's runs, each in a process of its own."""

import multiprocessing
import os
from collections.abc import Sequence
from queue import SimpleQueue

import torch

from teabud_mm.analysis.study.child import run_child
from teabud_mm.analysis.study.plan import Row
from teabud_mm.devices import current_device
from teabud_mm.parallel import map_in_threads, usable_cores


def places(jobs: int | None) -> list[dict[str, str]]:
    """Return the environment variables of each parallel job. By default each GPU has one."""
    device = current_device()
    gpus = [str(index) for index in range(torch.cuda.device_count() * (device.type == "cuda"))]
    if gpus and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")):
        gpus = visible.split(",")[: len(gpus)]
    gpus = gpus if device.index is None else [gpus[device.index]]
    jobs = jobs or len(gpus) or 1
    threads = dict(
        OMP_NUM_THREADS=os.environ.get("OMP_NUM_THREADS", str(max(usable_cores() // jobs, 1)))
    )
    return [
        threads | (dict(CUDA_VISIBLE_DEVICES=gpus[job % len(gpus)]) if gpus else {})
        for job in range(jobs)
    ]


def train_missing(rows: Sequence[Row], seeds: Sequence[int], jobs: int | None) -> list[str]:
    """Train or resume what is not done, and return a line for each run that failed."""
    # Seed by seed, so that a study that is cut short has every row.
    missing = [(row, seed) for seed in seeds for row in rows if not row.is_done(seed)]
    print(f"{len(missing)} of {len(rows) * len(seeds)} runs are still to do", flush=True)
    free: SimpleQueue[dict[str, str]] = SimpleQueue()
    for place in places(jobs):
        free.put(place)

    def train(row: Row, seed: int) -> str | None:
        place, log = free.get(), row.folder / f"seed{seed}.log"
        print(f"Training {row.title}, seed {seed}; the log is {log}", flush=True)
        log.touch()
        arguments = dict(row.arguments, seed=seed, work_dir=row.run_folder(seed))
        arguments["device"] = current_device().type
        child = multiprocessing.get_context("spawn").Process(
            target=run_child, args=(arguments, row.split, place, log)
        )
        try:
            child.start()
            child.join()
        finally:
            free.put(place)
        status = child.exitcode
        last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
        return (
            f"{row.title}, seed {seed} ended with status {status}: {last_line}" if status else None
        )

    failures = map_in_threads(lambda run: train(*run), missing, "Runs", free.qsize())
    return list(filter(None, failures))
