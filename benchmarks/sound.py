"""The classifier of the guide to sound, and a wake word, on an iCEBreaker. Name some cases, or run all."""

import contextlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import SHARED, chosen, spread
from scipy.io import wavfile

import fxnn

ROOT = Path(__file__).resolve().parents[1]
GUIDE = (ROOT / "docs/guides/sound.md").read_text()
SEEDS = (0, 1, 2)
CLIP, CLIPS = 8192, 20


def trained(seed: int) -> Path:
    """Returns a folder in which the guide has been followed up to its network."""
    folder = ROOT / "build" / "benchmarks" / "sound" / str(seed)
    if not (folder / "digits.keras").exists():
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(SHARED / "data" / "spoken_digits.zip", folder)
        with contextlib.chdir(folder):
            exec(re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)[0].replace("seed(0)", f"seed({seed})"), {})
    (folder / "sound.yaml").write_text(re.findall(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)[0])
    command(folder, re.findall(r"\$ fxnn (quantize .*)", GUIDE)[0])
    return folder


def command(folder: Path, line: str) -> Any:
    words = [sys.executable, "-m", "fxnn", *line.split(), "--json"]
    return json.loads(subprocess.run(words, cwd=folder, check=True, capture_output=True).stdout)


def test_clips(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    paths = sorted(folder.glob("test/*/*.wav"))
    words = [wavfile.read(path)[1][:CLIP] / 32768 for path in paths]
    clips = np.array([np.pad(word, (0, CLIP - len(word))) for word in words], np.float32)
    return clips, np.array([int(path.parent.name) for path in paths])


def accuracy(_: Path) -> str:
    rows = []
    for folder in map(trained, SEEDS):
        network, (clips, digits) = fxnn.load(folder / "digits.fxnn"), test_clips(folder)
        section = fxnn.Config.load(folder / "sound.yaml").front_end
        whole, rest = (fxnn.load_model(folder / "digits.keras", front_end=each) for each in (section, None))
        format = next(each.output for each in fxnn.evaluate(network, clips).layers if each.layer == "front_end")
        features = network.trace(clips)["front_end"] / 2 ** int(format.partition("/")[2])
        answers = whole.predict(clips).argmax(axis=1), rest.predict(features).argmax(axis=1), network.predict(clips)
        rows.append([100 * np.mean(each.ravel() == digits) for each in answers])
    in_float, behind_front_end, in_fixed_point = np.transpose(rows)
    return (
        f"float {spread(in_float, '.1f')}; lost to the front end {spread(in_float - behind_front_end, '.2f')}; "
        f"lost at 8 bits in all {spread(in_float - in_fixed_point, '.2f')}"
    )


def designed(rtl: Path) -> Path:
    folder = trained(SEEDS[0])
    command(folder, re.findall(r"\$ fxnn (generate .*) -o rtl", GUIDE)[0] + f" -o {rtl}")
    return folder


def microphone(rtl: Path) -> str:
    folder = designed(rtl)
    clips, digits = test_clips(folder)
    every = len(clips) // CLIPS
    np.savez(rtl.parent / "some.npz", x=clips[::every], y=digits[::every])
    result = command(folder, f"run {rtl} --simulate --data {rtl.parent / 'some.npz'} --samples {CLIPS}")
    return str({key: value for key, value in result.items() if key != "check"})


def routed(rtl: Path) -> str:
    folder = designed(rtl)
    results = [command(folder, f"build {rtl} --seed {seed + 1}") for seed in SEEDS]
    return f"{results[0]}; {spread([result['clock_mhz'] for result in results], '.1f')} MHz"


def wake_word(rtl: Path) -> str:
    """Its features come every 10 ms."""
    model = SHARED / "cases" / "files" / "wake_word_with_state.tflite"
    command(rtl.parent, f"generate {model} --board icebreaker --rate 100 -o {rtl}")
    return f"{command(rtl, 'run . --simulate --samples 300')}; {command(rtl, 'build .')}"


CASES: dict[str, Callable[[Path], str]] = {
    "accuracy": accuracy,
    "microphone": microphone,
    "routed": routed,
    "wake-word": wake_word,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for label in chosen(CASES):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{label}: {CASES[label](Path(scratch, 'rtl'))}", flush=True)
