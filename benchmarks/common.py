"""The benchmarks' models, data, stopwatch and command line."""

import json
import sys
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np

import fxnn

SHARED = Path(__file__).resolve().parents[2] / "shared"


def entry(name: str) -> dict[str, Any]:
    if not SHARED.is_dir():
        sys.exit("The benchmarks need the models and data in ../shared.")
    return next(item for item in json.loads((SHARED / "manifest.json").read_text())["models"] if item["name"] == name)


def model_path(name: str) -> Path:
    return SHARED / "models" / name / entry(name)["entry"]


def load(name: str) -> tuple[fxnn.Model, np.ndarray, np.ndarray]:
    """A model, its whole data set as float32 in its input shape, and the labels."""
    model, facts = fxnn.load_model(model_path(name)), entry(name)
    data = np.load(SHARED / "data" / f"{facts['dataset']}.npz")
    x = (data["x"] * float(facts["scale"]) + facts["offset"]).astype(np.float32)
    return model, x.reshape(-1, *model.input_shapes[0]), data["y"]


def split(count: int, seed: int) -> list[np.ndarray]:
    """The rows that calibrate, 1,000 or else a quarter, and those that measure."""
    return np.split(np.random.default_rng(seed).permutation(count), [min(1000, count // 4)])


def best_times(*jobs: Callable[[], object], rounds: int = 9) -> list[float]:
    """Each job's shortest time. They take turns, so that a busy moment hurts all alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def rounds_of(jobs: list[Callable[[], object]]) -> np.ndarray:
    """Seconds, by run and job. Each of five runs is the best of three tries, since the hosts are shared."""
    return np.array([best_times(*jobs, rounds=3) for _ in range(5)])


def chosen(cases: Collection[str]) -> list[str]:
    """The cases that the command line names, or all."""
    if unknown := [name for name in sys.argv[1:] if name not in cases]:
        sys.exit(f"There is no case {unknown[0]!r}. Choose from: {', '.join(cases)}.")
    return sys.argv[1:] or list(cases)


def spread(values: Collection[float], pattern: str) -> str:
    """The median and the range."""
    return f"{np.median(values):{pattern}} ({min(values):{pattern}} to {max(values):{pattern}})"
