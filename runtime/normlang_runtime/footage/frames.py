"""Choosing recorded frames for a layout's times, and fitting them to its size."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional as F

from normlang.errors import InputError
from normlang.scene.tracks import TIME_SLACK
from normlang_runtime.model.clip import ClipLayout

_STALE = 0.15
"""Seconds for which a frame can stand for the present. The camera and the poses have clocks of their own."""


def nearest_frames(times: ArrayLike, wanted: ArrayLike, layout: ClipLayout) -> NDArray[np.intp]:
    """For each wanted time, the index of the nearest of the rising `times`; -1 if it is half a frame away or more."""
    times, wanted = np.asarray(times), np.asarray(wanted)
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, wanted)
    reach = np.diff(layout.past_times + layout.frame_times).min() / 2
    return np.where(np.abs(times[nearest] - wanted) < reach, nearest, -1)


def past_files(frames: Sequence[tuple[float, Path]], layout: ClipLayout) -> list[Path] | None:
    """The files for the layout's past, from a scene's (t, file); None if the frames do not cover it."""
    seen = sorted(frame for frame in frames if frame[0] <= TIME_SLACK)
    if not seen or seen[-1][0] < -_STALE:
        return None
    chosen = nearest_frames([t for t, _ in seen], np.add(layout.past_times, seen[-1][0]), layout)
    return [seen[index][1] for index in chosen] if chosen.min() >= 0 else None


def load_frames(files: Sequence[Path], layout: ClipLayout) -> Tensor:
    """uint8 (N, height, width, 3)"""
    return torch.stack([_fitted(_read(file), layout.height, layout.width) for file in files])


def _read(file: Path) -> Tensor:
    from PIL import Image, ImageOps

    try:
        with Image.open(file) as image:
            if image.mode.startswith(("I", "F")):  # converting would clip it to white
                raise InputError(f"{file}: has more than 8 bits a pixel; save it as 8-bit RGB")
            return torch.from_numpy(np.array(ImageOps.exif_transpose(image).convert("RGB")))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{file}: cannot be read as an image ({error})") from None


def _fitted(image: Tensor, height: int, width: int) -> Tensor:
    """As Open-Sora fits frames: resized without antialiasing until they cover the size, then cropped in the centre."""
    scale = max(height / image.shape[0], width / image.shape[1])
    size = round(image.shape[0] * scale), round(image.shape[1] * scale)
    resized = F.interpolate(image.permute(2, 0, 1)[None].float(), size, mode="bilinear")[0].permute(1, 2, 0)
    top, left = (size[0] - height) // 2, (size[1] - width) // 2
    return resized[top : top + height, left : left + width].round().to(torch.uint8)
