"""Pictures as a model's inputs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from forerun import _native
from forerun._error import Error
from forerun._model import Path, TensorInfo

# In the order of the engine's `PixelRange`.
Pixels = Literal["0:255", "0:1", "-1:1", "imagenet", "caffe"]


def load_picture(
    picture: Path | bytes | bytearray | memoryview | NDArray[Any],
    input: TensorInfo,
    *,
    pixels: Pixels | None = None,
    mean: float | Sequence[float] = (),
    std: float | Sequence[float] = (),
    bgr: bool = False,
    crop: float | None = None,
    letterbox: bool = False,
    bicubic: bool = False,
) -> NDArray[Any]:
    """A picture in the size, axis order, channels and type of `input`, as a batch of one.

    Args:
        picture: The path or the bytes of a PNG or JPEG, or an array of grey, RGB or RGBA pixels.
        input: One of a model's `inputs`.
        pixels: The range that the model was trained on. A float input needs it.
        mean: Taken from the values in that range: one number, or one for each channel.
        std: What they are then divided by.
        bgr: Gives the channels as blue, green, red.
        crop: Keeps the proportions, and takes this share of the centre.
        letterbox: Keeps the proportions and the whole picture, between bars of grey.
        bicubic: Resizes with a cubic filter in place of a linear one.
    """
    ranges = get_args(Pixels)
    if pixels is not None and pixels not in ranges:
        raise Error(f"pixels is {pixels!r}, expected one of {ranges}")
    options = {
        "pixels": None if pixels is None else ranges.index(pixels),
        "mean": np.ravel(mean).tolist(),
        "std": np.ravel(std).tolist(),
        "bgr": bool(bgr),
        "crop": None if crop is None else float(crop),
        "letterbox": bool(letterbox),
        "bicubic": bool(bicubic),
    }
    if isinstance(picture, str | os.PathLike):
        return _native.picture(os.fsdecode(picture), input, options)
    if isinstance(picture, bytes | bytearray | memoryview):
        return _native.picture(bytes(picture), input, options)
    # A Pillow picture's array may hold the indices of a palette, or inks.
    if getattr(picture, "mode", "RGB") not in ("L", "I;16", "RGB", "RGBA"):
        raise Error('the picture is neither grey nor RGB; give picture.convert("RGB")')
    return _native.picture(picture, input, options)
