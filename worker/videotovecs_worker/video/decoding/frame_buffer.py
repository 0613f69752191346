"""The PyAV implementations of `FrameBuffer` and `RetainedFrame`."""

import struct
from collections import defaultdict
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, cast

import av
import cv2
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from videotovecs.algorithms.types import RgbImage
from videotovecs_worker.video.alpha_compositing import BackgroundSelector, composite_image
from videotovecs_worker.video.decoding.stereo_layout import StereoLayout
from videotovecs_worker.video.frame import (
    DisplayProperties,
    FrameSize,
    GrayImage,
    PixelArray,
    TransferFunction,
)

MAX_RETAINED_PIXELS = 2048 * 1088
"""Frames above 2K are downscaled when retained, which bounds the memory of keyframe candidates."""
MIN_RETAINED_SIDE_PX = 2
"""The smallest width or height that chroma subsampling can represent."""
MAX_SAMPLE_ASPECT_RATIO = 4
"""A sample aspect ratio above this, or below its reciprocal, is treated as invalid metadata."""
THUMBNAIL_SUPERSAMPLING = 3
"""Point samples per thumbnail pixel on each axis. Far cheaper than filtering the whole frame."""
GRAY_IMAGE_SUPERSAMPLING = 2
BACKGROUND_SAMPLE_SIZE = FrameSize(width=144, height=144)
"""The point samples from which the background of a transparent frame is selected."""
SDR_BIT_DEPTH = 8
MIN_HD_WIDTH_PX = 1280
MAX_SD_HEIGHT_PX = 576


class _ColorMatrix(IntEnum):
    """The matrix coefficients that the scaler supports, with their ITU-T H.273 codes."""

    BT709 = 1
    FCC = 4
    BT601_625_LINES = 5
    BT601_525_LINES = 6
    SMPTE240M = 7
    BT2020 = 9


class _DisplayMatrix(NamedTuple):
    """The linear part of a display matrix. A stored (x, y) maps to (a·x + c·y, b·x + d·y)."""

    a: int
    b: int
    c: int
    d: int


_SUPPORTED_COLOR_MATRICES = frozenset(_ColorMatrix)
_HDR_TRANSFER_FUNCTIONS: dict[int, TransferFunction] = {
    ColorTrc.SMPTE2084: "pq",
    ColorTrc.ARIB_STD_B67: "hlg",
}


@dataclass
class StreamContext:
    """The state that the frames of one stream share."""

    stereo_layout: StereoLayout = field(default_factory=StereoLayout)
    background_selector: BackgroundSelector = field(default_factory=BackgroundSelector)
    scalers: dict[tuple[FrameSize, str], VideoReformatter] = field(
        default_factory=lambda: defaultdict(VideoReformatter)
    )
    """By output size and pixel format, because reconfiguring a scaler is slow."""


@dataclass(frozen=True)
class PyAVRetainedFrame:
    frame: av.VideoFrame
    display_properties: DisplayProperties
    stereo_layout: StereoLayout
    background_level: int | None

    def to_rgb(self) -> PixelArray:
        pixel_format = "rgb24" if self.display_properties.transfer_function == "sdr" else "rgb48le"
        pixels = cast(PixelArray, self.frame.to_ndarray(format=pixel_format, threads=1))
        if self.background_level is not None:
            rgba = cast(RgbImage, self.frame.to_ndarray(format="rgba", threads=1))
            pixels = composite_image(pixels, rgba[..., 3], self.background_level)
        return self.stereo_layout.crop_view(pixels)


class PyAVFrameBuffer:
    def __init__(
        self, frame: av.VideoFrame, sample_aspect_ratio: float, context: StreamContext
    ) -> None:
        self._frame = frame
        if not 1 / MAX_SAMPLE_ASPECT_RATIO <= sample_aspect_ratio <= MAX_SAMPLE_ASPECT_RATIO:
            sample_aspect_ratio = 1.0
        self._sample_aspect_ratio = sample_aspect_ratio
        self._context = context
        self._stereo_layout = context.stereo_layout
        self._is_wide_gamut = frame.color_primaries == ColorPrimaries.BT2020
        self._transfer_function = _HDR_TRANSFER_FUNCTIONS.get(frame.color_trc, "sdr")
        # An HDR transfer tag on an 8-bit frame with a standard gamut is treated as incorrect.
        if frame.format.components[0].bits <= SDR_BIT_DEPTH and not self._is_wide_gamut:
            self._transfer_function = "sdr"
        _normalize_color_tags(frame)

    def create_thumbnail(self, size: int) -> RgbImage:
        return self._downscale(FrameSize(size, size), THUMBNAIL_SUPERSAMPLING, "rgb24")

    def create_gray_image(self, size: FrameSize) -> GrayImage:
        supersampling = GRAY_IMAGE_SUPERSAMPLING if self._frame.width > size.width else 1
        return self._downscale(size, supersampling, "gray")

    def retain_frame(self) -> PyAVRetainedFrame:
        frame = self._frame
        matrix = _read_display_matrix(frame)
        transpose = abs(matrix.b) > abs(matrix.a)
        scale = (MAX_RETAINED_PIXELS / (frame.width * frame.height)) ** 0.5
        view_width, view_height = self._stereo_layout.get_view_size(
            frame.width, frame.height, self._sample_aspect_ratio
        )
        display_properties = DisplayProperties(
            width=view_width,
            height=view_height,
            transpose=transpose,
            flip_x=(matrix.c if transpose else matrix.a) < 0,
            flip_y=(matrix.b if transpose else matrix.d) < 0,
            is_interlaced=frame.interlaced_frame and scale >= 1,  # Downscaling blends the fields.
            transfer_function=self._transfer_function,
            is_wide_gamut=self._is_wide_gamut,
        )
        if scale < 1:
            width = max(int(frame.width * scale), MIN_RETAINED_SIDE_PX)
            height = max(int(frame.height * scale), MIN_RETAINED_SIDE_PX)
            pixel_format = "rgba" if frame.format.has_palette else None
            frame = VideoReformatter().reformat(frame, width, height, pixel_format, threads=1)
        return PyAVRetainedFrame(
            frame, display_properties, self._stereo_layout, self._background_level
        )

    @cached_property
    def _background_level(self) -> int | None:
        """The 8-bit level on which to composite the frame, or None if it has no alpha."""
        pixel_format = self._frame.format
        if not pixel_format.has_palette and not pixel_format.components[-1].is_alpha:
            return None
        rgba = self._sample_pixels(BACKGROUND_SAMPLE_SIZE, "rgba")
        return self._context.background_selector.select_level(rgba)

    def _downscale(self, size: FrameSize, supersampling: int, pixel_format: str) -> RgbImage:
        sampled_size = FrameSize(supersampling * size.width, supersampling * size.height)
        samples = self._sample_pixels(sampled_size, pixel_format)
        if self._background_level is not None:
            alpha = self._sample_pixels(sampled_size, "rgba")[..., 3]
            samples = composite_image(samples, alpha, self._background_level)
        return cast(RgbImage, cv2.resize(samples, size, interpolation=cv2.INTER_AREA))

    def _sample_pixels(self, size: FrameSize, pixel_format: str) -> RgbImage:
        """Return point samples of one view, of shape (size.height, size.width[, channels])."""
        layout = self._stereo_layout
        width, height = size.width * layout.column_count, size.height * layout.row_count
        samples = self._context.scalers[size, pixel_format].reformat(
            self._frame, width, height, pixel_format, interpolation="POINT", threads=1
        )
        return layout.crop_view(cast(RgbImage, samples.to_ndarray()))


def _normalize_color_tags(frame: av.VideoFrame) -> None:
    """Clear the tags that the scaler may reject, and infer a missing matrix as players do."""
    frame.color_trc, frame.color_primaries = ColorTrc.UNSPECIFIED, ColorPrimaries.UNSPECIFIED
    if not frame.format.is_rgb and frame.colorspace not in _SUPPORTED_COLOR_MATRICES:
        is_hd = frame.width >= MIN_HD_WIDTH_PX or frame.height > MAX_SD_HEIGHT_PX
        frame.colorspace = _ColorMatrix.BT709 if is_hd else _ColorMatrix.BT601_525_LINES


def _read_display_matrix(frame: av.VideoFrame) -> _DisplayMatrix:
    side_data = frame.side_data.get("DISPLAYMATRIX")
    if side_data is None:
        return _DisplayMatrix(a=1, b=0, c=0, d=1)
    # The side data is a row-major 3×3 int32 matrix. Read its upper-left 2×2 block.
    return _DisplayMatrix(*struct.unpack_from("2i4x2i", bytes(side_data)))
