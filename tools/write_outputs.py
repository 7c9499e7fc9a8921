"""Writes exports and designs into a folder, for comparing platforms byte by byte."""

import sys
import warnings
from pathlib import Path

import numpy as np

import fxnn

FORMATS = ["vhdl", "mem", "coe", "mif", "hex", "lattice", "sv", "c", "json", "npz"]

warnings.simplefilter("ignore", fxnn.FxnnWarning)
folder, demo = Path(sys.argv[1]), Path(fxnn.__path__[0], "demo")
x = (np.load(demo / "digits.npz")["x"][:300] / 16).astype(np.float32)
networks = {"digits": fxnn.quantize(fxnn.load_model(demo / "digits.keras"), x)}
for name in ("network_v2", "quantized_v2"):
    networks[name] = fxnn.load(Path(__file__).parents[1] / "tests" / "samples" / f"{name}.fxnn")
for name, network in networks.items():
    fxnn.export(network, folder / name, formats=FORMATS)
# A design holds its .fxnn file, where the last bits of freshly calibrated floats would depend on the platform.
fxnn.generate(networks["network_v2"], folder / "design")
