"""A small network and its test set, made by train.py.

The data is from "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine
Learning Repository, CC BY 4.0), as scikit-learn ships it: 8×8 images with values from 0 to 16.
"""

from pathlib import Path

MODEL = Path(__file__).with_name("digits.keras")
DATA = Path(__file__).with_name("digits.npz")
