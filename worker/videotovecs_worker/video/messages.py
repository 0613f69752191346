"""The input and output types of `scan_video`. Importing this module does not load PyAV."""

from dataclasses import dataclass
from typing import NamedTuple

from videotovecs.algorithms.types import RgbImage


class Region(NamedTuple):
    """A rectangle in the displayed frame, in coordinates normalized from 0 to 1."""

    x0: float
    y0: float
    x1: float
    y1: float


@dataclass(frozen=True)
class VideoLimits:
    max_duration_s: float = 12 * 3600
    max_pixels: int = 8192 * 4320
    max_keyframes: int = 2000


@dataclass(frozen=True)
class ScanProgress:
    fraction: float
    """From 0 to 1, and non-decreasing within a scan."""


@dataclass(frozen=True)
class Keyframe:
    time_s: float
    image: RgbImage
    """The model input: in display orientation, in SDR, with black bars cropped."""
    region: Region
    """The position of `image` in the displayed frame."""
    jpeg: bytes
    """A downscaled preview of the whole displayed frame."""
    is_duplicate: bool
    """Whether `image` is nearly identical to that of the previous keyframe."""


@dataclass(frozen=True)
class Shot:
    start_s: float
    end_s: float


@dataclass(frozen=True)
class ScanSummary:
    duration_s: float
    width: int
    height: int
    shots: tuple[Shot, ...]
    warnings: tuple[str, ...]
    content_type: str
    fingerprints: bytes
    """The serialized fingerprint, for copy detection."""
