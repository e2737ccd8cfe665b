"""Frames to a video file that any browser plays."""

from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from normlang.files import atomic

_H264 = {"qp": "1", "threads": "1", "colorspace": "smpte170m", "color_primaries": "bt709", "color_trc": "iec61966-2-1"}
"""The finest quantiser short of lossless, whose profile browsers refuse. One thread gives the same bytes everywhere."""


def write_mp4(path: Path, frames: NDArray[np.uint8], rate: float) -> None:
    """Write RGB frames (F, H, W, 3) one for one, at their own size and at `rate` frames a second."""
    import av

    with atomic(path) as draft, av.open(draft, "w", format="mp4", options={"movflags": "faststart"}) as file:
        stream = file.add_stream("libx264", Fraction(rate).limit_denominator(1000), _H264)
        stream.height, stream.width = frames.shape[1:3]
        stream.pix_fmt = "yuv444p" if stream.height % 2 or stream.width % 2 else "yuv420p"
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="rgb24")))
        file.mux(stream.encode())
