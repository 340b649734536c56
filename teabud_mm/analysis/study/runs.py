"""Training a study's runs, each in a process of its own."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import torch

from teabud_mm.analysis.study.plan import Row
from teabud_mm.parallel import usable_cores


def places(jobs: int | None) -> list[dict[str, str]]:
    """The environment of each run that may go on at once: by default, one for each GPU."""
    gpus = [str(index) for index in range(torch.cuda.device_count())]
    if gpus and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")):
        gpus = visible.split(",")[: len(gpus)]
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
        try:
            with log.open("ab") as file:
                command = [sys.executable, "-m", "teabud_mm", *_train_arguments(row, seed)]
                status = subprocess.call(command, env=os.environ | place, stdout=file, stderr=file)
        finally:
            free.put(place)
        last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
        return (
            f"{row.title}, seed {seed} ended with status {status}: {last_line}" if status else None
        )

    pool = ThreadPoolExecutor(free.qsize())
    try:
        return list(filter(None, pool.map(lambda run: train(*run), missing)))
    finally:
        pool.shutdown(cancel_futures=True)


def _train_arguments(row: Row, seed: int) -> Iterator[str]:
    arguments: dict = dict(row.arguments, seed=seed, work_dir=row.run_folder(seed))
    config, options = arguments.pop("config"), arguments.pop("cfg_options")
    yield from ("train", str(config), "--resume")
    for name, value in arguments.items():
        flag = f"--{name.replace('_', '-')}"
        if value is not None:
            yield flag if value is True else f"{flag}={value}"
    if options:
        yield "--cfg-options"
        yield from (f"{key}={_as_typed(value)}" for key, value in options.items())


def _as_typed(value: object) -> str:
    """The reverse of MMEngine's ``DictAction``."""
    if isinstance(value, list | tuple):
        inside = ",".join(map(_as_typed, value))
        return f"[{inside}]" if isinstance(value, list) else f"({inside})"
    return str(value)
