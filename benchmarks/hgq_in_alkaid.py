"""Saves the logic that alkaid's own reader makes of an HGQ2 file: hgq_in_alkaid.py MODEL.keras LOGIC.json

HGQ2 cannot share an environment with QKeras, so `hgq_logic` runs this with a folder of its own on the path.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from alkaid.converter import trace_model
from alkaid.trace import trace
from alkaid.types import CombLogic

_PACKAGES = "hgq2==0.2.0", "quantizers<2", "keras==3.15.0"
_FOLDER = Path(__file__).resolve().parents[1] / "build" / "benchmarks" / "hgq"


def hgq_logic(model: Path) -> CombLogic:
    if not _FOLDER.exists():
        install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", str(_FOLDER), *_PACKAGES]
        subprocess.run(install, check=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "logic.json")
        subprocess.run(
            [sys.executable, __file__, model, path], check=True, env=os.environ | {"PYTHONPATH": str(_FOLDER)}
        )
        return CombLogic.load(path)


if __name__ == "__main__":
    import hgq  # noqa: F401 (It makes its layers known to Keras.)
    import keras

    tagger = keras.saving.load_model(sys.argv[1], compile=False)
    trace(*trace_model(tagger, solver_options={"hard_dc": 2})).save(sys.argv[2])
