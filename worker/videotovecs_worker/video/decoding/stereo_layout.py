"""Locates the left eye in a frame that packs both views of a stereoscopic video."""

import struct
from dataclasses import dataclass
from enum import IntEnum

import av

from videotovecs_worker.video.frame import PixelArrayT

INVERTED_FLAG = 1
"""FFmpeg's AV_STEREO3D_FLAG_INVERT: the right eye is stored first."""
HALF_WIDTH_ASPECT_RATIOS = (0.6, 1.0)
HALF_HEIGHT_ASPECT_RATIOS = (2.6, 5.0)
"""With square pixels, a view in these ranges was squeezed to fit two into a standard frame."""


class _Packing(IntEnum):
    """The values of FFmpeg's AVStereo3DType that divide a frame along one axis."""

    SIDE_BY_SIDE = 1
    TOP_BOTTOM = 2
    SIDE_BY_SIDE_QUINCUNX = 5
    INTERLEAVED_ROWS = 6
    INTERLEAVED_COLUMNS = 7


@dataclass(frozen=True)
class StereoLayout:
    """The default describes a frame with a single view."""

    column_count: int = 1
    row_count: int = 1
    view_index: int = 0
    is_interleaved: bool = False

    def crop_view(self, image: PixelArrayT) -> PixelArrayT:
        """Return the left eye of `image`, of shape (height, width, ...)."""
        height, width = image.shape[:2]
        rows = self._get_slice(height, self.row_count)
        return image[rows, self._get_slice(width, self.column_count)]  # type: ignore[return-value]

    def get_view_size(self, width: int, height: int, sample_aspect_ratio: float) -> tuple[int, int]:
        """Return the displayed width and height of one view of a `width` × `height` frame."""
        view_width = max(round(width * sample_aspect_ratio / self.column_count), 1)
        view_height = max(height // self.row_count, 1)
        if sample_aspect_ratio == 1 and self.column_count * self.row_count > 1:
            low, high = (
                HALF_HEIGHT_ASPECT_RATIOS if self.row_count > 1 else HALF_WIDTH_ASPECT_RATIOS
            )
            if self.is_interleaved or low <= view_width / view_height < high:
                return width, height
        return view_width, view_height

    def _get_slice(self, length: int, view_count: int) -> slice:
        if view_count == 1 or length < view_count:
            return slice(None)
        if self.is_interleaved:
            return slice(self.view_index, None, view_count)
        view_length = length // view_count
        return slice(self.view_index * view_length, (self.view_index + 1) * view_length)


def read_stereo_layout(frame: av.VideoFrame) -> StereoLayout | None:
    """Return the layout that the container or the bitstream declares for `frame`, if any."""
    side_data = frame.side_data.get("STEREO3D")
    if side_data is None:
        return None
    packing, flags = struct.unpack_from("2i", bytes(side_data))
    if packing not in set(_Packing):
        return StereoLayout()
    is_vertical = packing in (_Packing.TOP_BOTTOM, _Packing.INTERLEAVED_ROWS)
    return StereoLayout(
        column_count=1 if is_vertical else 2,
        row_count=2 if is_vertical else 1,
        view_index=flags & INVERTED_FLAG,
        is_interleaved=packing in (_Packing.INTERLEAVED_ROWS, _Packing.INTERLEAVED_COLUMNS),
    )
