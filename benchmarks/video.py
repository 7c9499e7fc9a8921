"""The denoiser of the guide to video, at 1080p. Name some cases, or run all."""

import contextlib
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common import chosen, spread

import fxnn

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "build" / "benchmarks" / "video"
ROWS, COLUMNS = 1080, 1920
PART, CLOCK_MHZ = "lfe5u-45f", 74.25
SEEDS = (1, 2, 3)


def generated(folder: Path, pixels: int) -> float:
    """Returns the seconds that the command takes, from the Keras file to the design."""
    if not (FOLDER / "pictures.npz").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(FOLDER):
            exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/guides/video.md").read_text(), re.DOTALL)[0], {})
    options = (
        f"--data pictures.npz --scale 1/255 --pixel-bits 8 --weight-bits 5 --activation-bits 8 --video --force "
        f"--input-shape {ROWS},{COLUMNS},1 --pixels-per-cycle {pixels} --part {PART} --clock-mhz {CLOCK_MHZ}"
    )
    began = time.perf_counter()
    command = [sys.executable, "-m", "fxnn", "generate", "denoiser.keras", *options.split(), "-o", str(folder)]
    subprocess.run(command, cwd=FOLDER, check=True, capture_output=True)
    return time.perf_counter() - began


def whole_frames(pixels: int, folder: Path) -> str:
    seconds = [generated(folder, pixels) for _ in range(5)]
    megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
    proof = fxnn.verify(folder, whole_frame=True)
    assert proof.interval_cycles
    return (
        f"{spread(seconds, '.1f')} s; {megabytes:.2f} MB; {proof.mismatches} of {proof.samples} frames differ; "
        f"{proof.interval_cycles:,} cycles, {proof.interval_cycles * pixels / ROWS / COLUMNS - 1:.2%} over the pixels"
    )


def routed(folder: Path) -> str:
    generated(folder, 2)
    results = [fxnn.synthesize(folder, route=True, seed=seed) for seed in SEEDS]
    return f"{results[0]}; {spread([result.clock_mhz or 0 for result in results], '.0f')} MHz"


CASES: dict[str, Callable[[Path], str]] = {
    **{f"pixels-{pixels}": partial(whole_frames, pixels) for pixels in (1, 2, 4)},
    "routed": routed,
}

if __name__ == "__main__":
    for label in chosen(CASES):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{label}: {CASES[label](Path(scratch, 'rtl'))}", flush=True)
