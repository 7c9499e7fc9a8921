"""A folder of images, with a subfolder for each class or none at all."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fxnn._support.diagnostics import note
from fxnn._support.errors import FxnnError, reading, warn
from fxnn._support.files import check_size
from fxnn._support.geometry import Shape, shape_text
from fxnn.data.files.archives import MAX_DATA_BYTES, SPLITS, Loaded

_FORMATS = {
    ".png": "PNG",
    **dict.fromkeys((".jpg", ".jpeg", ".jfif", ".jpe"), "JPEG"),
    ".bmp": "BMP",
    ".gif": "GIF",
    ".webp": "WEBP",
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **dict.fromkeys((".pgm", ".ppm", ".pbm", ".pnm"), "PPM"),
}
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


def read_image_folder(folder: Path, shapes: Sequence[Shape], keeps_size: bool = False) -> Loaded:
    files = _readable_files(folder)
    if keeps_size:
        return _at_their_own_size(folder, files, shapes[0])
    check_size("unpacked, it", len(files) * math.prod(shapes[0]), MAX_DATA_BYTES)
    size, channels, channels_first = _image_layout(shapes[0])
    images = np.empty((len(files), *shapes[0]), np.uint8)
    resized = 0
    for index, file in enumerate(files):
        image = _upright_image(folder, file)
        if size is None and image.width * image.height * channels != math.prod(shapes[0]):
            channels = 3
        # Like Keras's loaders, this drops an alpha channel, and keeps the colours that are stored under it.
        image = image.convert(_MODES[channels])
        pixels = np.atleast_3d(np.asarray(image))
        if size and image.size != size:
            pixels = _resized(image, size, channels_first)
            resized += 1
        if pixels.size != images[0].size:
            raise FxnnError(
                f"{file} is {shape_text(pixels.shape[:2])}, which does not fill the model's input. Resize it."
            )
        images[index] = (np.moveaxis(pixels, -1, 0) if channels_first else pixels).reshape(shapes[0])
    if resized:
        loader = "torchvision's Resize" if channels_first else "Keras's image_dataset_from_directory"
        cause = f"{resized:,} images were resized to fit the model, bilinearly, as {loader} does."
        remedy = "If the model's images were cropped, or resized in another way, prepare these alike."
        warn(note("images-resized", cause, remedy, file=str(folder)))
    return Loaded([images], classes_of(files), files=files)


def _at_their_own_size(folder: Path, files: list[Path], shape: Shape) -> Loaded:
    _, channels, channels_first = _image_layout(shape)
    images, taken = [], 0
    for file in files:
        images.append(np.atleast_3d(np.asarray(_upright_image(folder, file).convert(_MODES[channels]))))
        check_size("unpacked, it", taken := taken + images[-1].size, MAX_DATA_BYTES)
    rows, columns, _ = np.min([image.shape for image in images], axis=0)
    if any(image.shape[:2] != (rows, columns) for image in images):
        cause = f"the images differ in size, so each is cut to its top left {rows}×{columns} pixels."
        warn(note("images-cut", cause, file=str(folder)))
    pixels = np.stack([image[:rows, :columns] for image in images])
    pixels = np.moveaxis(pixels, -1, 1) if channels_first else pixels if len(shape) == 3 else pixels[..., 0]
    return Loaded([pixels], classes_of(files), files=files)


def _resized(image: Any, size: tuple[int, int], antialiases: bool) -> np.ndarray:
    """PyTorch's models have their channels first, and its loaders smooth an image that shrinks. Keras's do not."""
    from PIL import Image
    from scipy import ndimage

    if antialiases:
        return np.atleast_3d(np.asarray(image.resize(size, Image.Resampling.BILINEAR)))
    factors = size[1] / image.height, size[0] / image.width
    bands = map(np.asarray, image.split())
    return np.dstack([ndimage.zoom(band, factors, order=1, mode="nearest", grid_mode=True) for band in bands])


def _readable_files(folder: Path) -> list[Path]:
    found = class_files(folder, {*_FORMATS, *_UNREAD})
    readable = [file for file in found if file.suffix.lower() in _FORMATS]
    if unread := [file for file in found if file.suffix.lower() in _UNREAD]:
        kinds = ", ".join(sorted({file.suffix.lower() for file in unread}))
        remedy = "Convert them to PNG or JPEG."
        if lost := {file.parts[:-1][:1] for file in unread} - {file.parts[:-1][:1] for file in readable}:
            raise FxnnError(f"{''.join(min(lost)) or 'it'} holds only images that fxnn cannot read ({kinds}). {remedy}")
        cause = f"{len(unread):,} images are left out, as fxnn cannot read their kind ({kinds})."
        warn(note("images-left-out", cause, remedy, file=str(folder)))
    return readable


def _upright_image(folder: Path, file: Path) -> Any:
    """Turned as its camera noted, and as RGBA if it has any kind of transparency."""
    from PIL import Image, ImageOps

    with (
        reading(file, "an image", "Remove or replace it."),
        Image.open(folder / file, formats=sorted(set(_FORMATS.values()))) as image,
    ):
        if image.mode.startswith(("I", "F")):
            raise FxnnError("it has more than 8 bits a channel. Save the images as one .npz array.")
        upright = ImageOps.exif_transpose(image)
    return upright.convert("RGBA") if upright.has_transparency_data else upright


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
