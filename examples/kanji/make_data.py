"""Renders 17 look-alike kanji from fonts, with random distortion, and saves their 768 direction features.

These are rendered, not handwritten. Some fonts are held out for testing. On Debian:
  sudo apt install fonts-kiloji fonts-seto fonts-ipafont fonts-vlgothic fonts-sawarabi-gothic fonts-motoya-l-maruberi
  python make_data.py
  fxnn learn backprop --data kanji_train.npz --test kanji_test.npz
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

KANJI = "門問間聞開閉関閑閣閥閲闇闘閃閏悶閤"
TRAINING_FONTS = ("kiloji.ttf", "kiloji_b.ttf", "ipag.ttf", "ipam.ttf", "VL-Gothic-Regular.ttf", "setofont.ttf")
TEST_FONTS = ("sawarabi-gothic-medium.ttf", "MTLmr3m.ttf")
SIZE = 64


def render(font: ImageFont.FreeTypeFont, letter: str, random: np.random.Generator) -> np.ndarray:
    """Ink as booleans, filling the square."""
    page = Image.new("L", (128, 128))
    ImageDraw.Draw(page).text((64, 64), letter, 255, font, anchor="mm", stroke_width=int(random.integers(2)))
    corners = np.array([0, 0, 0, 128, 128, 128, 128, 0]) + random.normal(0, 5, 8)
    bent = page.transform(page.size, Image.Transform.QUAD, corners.tolist(), Image.Resampling.BILINEAR)
    return np.asarray(bent.crop(bent.getbbox()).resize((SIZE, SIZE))) > 100


def _line_views(image: np.ndarray, fill: object = 0) -> list[np.ndarray]:
    """The image as rows, columns and both kinds of diagonal, each line in a row of its own."""
    views = [image, image.swapaxes(0, 1)]
    for upright in (image, image[::-1]):
        sheared = np.full((2 * len(image), *image.shape[1:]), fill, image.dtype)
        rows, columns = np.indices(image.shape[:2])
        sheared[rows + columns, columns] = upright
        views.append(sheared)
    return views


def features(ink: np.ndarray) -> np.ndarray:
    """Peripheral direction contributivity: 8 scans x 3 strokes deep x 4 directions x 8 bands."""
    places = _line_views(np.arange(ink.size).reshape(ink.shape), -1)
    runs = np.zeros((ink.size + 1, 4))
    for direction, (lines, place) in enumerate(zip(_line_views(ink), places)):
        numbers = np.cumsum(lines & ~np.pad(lines, ((0, 0), (1, 0)))[:, :-1]).reshape(lines.shape)
        runs[place[lines], direction] = np.bincount(numbers[lines])[numbers[lines]]
    runs /= np.maximum(np.linalg.norm(runs, axis=1, keepdims=True), 1)
    found = []
    for lines, place in zip(_line_views(ink), places):
        for step in (1, -1):
            scanned = lines[:, ::step]
            starts = scanned & ~np.pad(scanned, ((0, 0), (1, 0)))[:, :-1]
            for depth in (1, 2, 3):
                met = starts & (starts.cumsum(axis=1) == depth)
                found.append((runs[place[:, ::step]] * met[..., None]).sum(axis=1).reshape(8, -1, 4).mean(axis=1))
    return np.ravel(found)


def make(fonts: tuple[str, ...], sets: int, seed: int) -> dict[str, np.ndarray]:
    try:
        loaded = [ImageFont.truetype(name, 80) for name in fonts]
    except OSError:
        sys.exit(f"These fonts are needed: {', '.join(fonts)}. The top of this file says how to install them.")
    random = np.random.default_rng(seed)
    x = [features(render(loaded[index % len(loaded)], letter, random)) for index in range(sets) for letter in KANJI]
    return {"x": np.array(x, np.float32), "y": np.tile(np.arange(len(KANJI)), sets)}


if __name__ == "__main__":
    for name, data in (("train", make(TRAINING_FONTS, 100, 0)), ("test", make(TEST_FONTS, 50, 1))):
        np.savez(Path(f"kanji_{name}.npz"), **data)
