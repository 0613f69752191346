"""Decoded frame types that do not depend on PyAV."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from videotovecs.algorithms.types import RgbImage

TransferFunction = Literal["sdr", "pq", "hlg"]
PixelArray = NDArray[np.uint8] | NDArray[np.uint16]
PixelArrayT = TypeVar("PixelArrayT", bound=PixelArray)
GrayImage = NDArray[np.uint8]


class FrameSize(NamedTuple):
    width: int
    height: int


@dataclass(frozen=True)
class DisplayProperties:
    """The metadata with which a player converts stored pixels to the displayed image."""

    width: int
    """Corrected for the sample aspect ratio, before rotation."""
    height: int
    transpose: bool
    flip_x: bool
    """Flips are applied after the transposition."""
    flip_y: bool
    is_interlaced: bool
    transfer_function: TransferFunction
    is_wide_gamut: bool

    @property
    def display_size(self) -> FrameSize:
        if self.transpose:
            return FrameSize(width=self.height, height=self.width)
        return FrameSize(self.width, self.height)

    def apply_orientation(self, image: RgbImage) -> RgbImage:
        """Rotate and mirror `image`, of shape (height, width, ...), for display."""
        image = image.swapaxes(0, 1) if self.transpose else image
        return image[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]


class FrameBuffer(Protocol):
    """A frame in the decoder's native pixel format. Conversions are lazy."""

    def create_thumbnail(self, size: int) -> RgbImage:
        """Return the frame resized to (size, size, 3), in its stored orientation."""

    def create_gray_image(self, size: FrameSize) -> GrayImage:
        """Return the luma resized to (size.height, size.width), in its stored orientation."""

    def retain_frame(self) -> "RetainedFrame":
        """Return the frame, downscaled if necessary so that a few dozen fit in memory."""


class RetainedFrame(Protocol):
    @property
    def display_properties(self) -> DisplayProperties: ...

    def to_rgb(self) -> PixelArray:
        """Return (height, width, 3) in the stored orientation: uint16 for HDR, otherwise uint8."""


@dataclass(frozen=True)
class Frame:
    time_s: float
    progress: float
    """The frame's position in the video, from 0 to 1."""
    buffer: FrameBuffer
