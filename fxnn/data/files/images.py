"""A folder of images, with a subfolder for each class or none at all."""

import math
import warnings
from collections.abc import Collection
from pathlib import Path

import numpy as np

from fxnn._support.errors import FxnnError, FxnnWarning, reading
from fxnn._support.files import check_size
from fxnn._support.geometry import Shape, shape_text
from fxnn.data.files.archives import MAX_DATA_BYTES, SPLITS, Loaded

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP", ".gif": "GIF", ".webp": "WEBP"}
_FORMATS |= {".tif": "TIFF", ".tiff": "TIFF", ".pgm": "PPM", ".ppm": "PPM"}
_FORMATS |= {".jfif": "JPEG", ".jpe": "JPEG", ".pbm": "PPM", ".pnm": "PPM"}
_UNREAD = (".heic", ".heif", ".avif", ".jxl", ".svg", ".dcm")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def class_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Relative to the folder."""
    # Searching each subfolder on its own follows those that are links.
    paths = (path for top in folder.iterdir() for path in (top.rglob("*") if top.is_dir() else [top]))
    found = (path.relative_to(folder) for path in paths if path.suffix.lower() in suffixes)
    files = sorted(path for path in found if not any(part.startswith((".", "__MACOSX")) for part in path.parts))
    if not files:
        raise FxnnError("the folder holds no images or WAV files. Give one with a subfolder of them for each class.")
    if all(path.parts[0].lower().removesuffix("ing") in SPLITS for path in files):
        raise FxnnError(f"its subfolders are parts of a data set, not classes. Give one: {folder / files[0].parts[0]}")
    loose = [path for path in files if len(path.parts) == 1]
    if loose and len(loose) < len(files):
        raise FxnnError(f"{loose[0]} lies outside the class subfolders. Move it into one.")
    return files


def classes_of(files: list[Path]) -> list[np.ndarray] | None:
    return None if len(files[0].parts) == 1 else [np.array([file.parts[0] for file in files])]


def has_images(folder: Path) -> bool:
    return any(path.suffix.lower() in _FORMATS for path in folder.rglob("*"))


def read_image_folder(folder: Path, shapes: list[Shape]) -> Loaded:
    from PIL import Image, ImageOps

    files = class_files(folder, {*_FORMATS, *_UNREAD})
    if unread := [file for file in files if file.suffix.lower() in _UNREAD]:
        message = f"{folder}: {len(unread):,} images such as {unread[0]} are left out. Convert them to PNG or JPEG."
        if not (files := [file for file in files if file.suffix.lower() in _FORMATS]):
            raise FxnnError(message.removeprefix(f"{folder}: "))
        warnings.warn(message, FxnnWarning, stacklevel=2)
    check_size("unpacked, it", len(files) * math.prod(shapes[0]), MAX_DATA_BYTES)

    size, channels, channels_first = _image_layout(shapes[0])
    images, resized, whitened = np.empty((len(files), *shapes[0]), np.uint8), 0, 0
    for index, file in enumerate(files):
        with (
            reading(file, "an image", "Remove or replace it."),
            Image.open(folder / file, formats=sorted(set(_FORMATS.values()))) as image,
        ):
            if image.mode.startswith(("I", "F")):
                raise FxnnError("it has more than 8 bits a channel. Save the images as one .npz array.")
            if size is None and image.width * image.height * channels != math.prod(shapes[0]):
                channels = 3
            upright = ImageOps.exif_transpose(image)
        upright = upright.convert("RGBA") if upright.has_transparency_data else upright
        if channels < 4 and upright.mode == "RGBA" and np.asarray(upright.getchannel("A")).min() < 255:
            upright, whitened = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright), whitened + 1
        converted = upright.convert(_MODES[channels])
        if size and converted.size != size:
            converted, resized = converted.resize(size, Image.Resampling.BILINEAR), resized + 1
        pixels = np.atleast_3d(np.asarray(converted))
        if pixels.size != images[0].size:
            raise FxnnError(
                f"{file} is {shape_text(pixels.shape[:2])}, which does not fill the model's input. Resize it."
            )
        images[index] = (np.moveaxis(pixels, -1, 0) if channels_first else pixels).reshape(shapes[0])
    if resized:
        warnings.warn(
            f"{folder}: {resized:,} images were resized to fit the model, bilinearly.",
            FxnnWarning,
            stacklevel=2,
        )
    if whitened:
        message = f"{folder}: {whitened:,} images are partly transparent, and were laid on white."
        warnings.warn(message, FxnnWarning, stacklevel=2)
    return Loaded([images], classes_of(files), files=files)


def _image_layout(shape: Shape) -> tuple[tuple[int, int] | None, int, bool]:
    """The width and height if the model tells them, the channels, and whether those come first."""
    if len(shape) == 1:
        return None, 1, False
    if len(shape) == 2:
        return (shape[1], shape[0]), 1, False
    if len(shape) == 3 and shape[2] in _MODES:
        return (shape[1], shape[0]), shape[2], False
    if len(shape) == 3 and shape[0] in _MODES:
        return (shape[2], shape[1]), shape[0], True
    raise FxnnError(f"the model's input {shape_text(shape)} is not an image. Give the samples as an .npz file.")
