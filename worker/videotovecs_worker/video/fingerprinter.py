"""Computes the copy detection fingerprint of a video from its frame thumbnails."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from videotovecs.algorithms.copy_detection.fingerprints import (
    SAMPLE_INTERVAL_S,
    SAMPLE_SIZE_PX,
    pack_fingerprint,
)
from videotovecs.algorithms.letterbox import find_content_region
from videotovecs.algorithms.types import FloatArray, RgbImage
from videotovecs_worker.video.frame import DisplayProperties
from videotovecs_worker.video.thumbnail import FrameThumbnail

OVERSAMPLING_FACTOR = 6
"""The number of subsamples of the displayed frame in each fingerprint sample interval."""
BAR_DETECTION_GAIN = 4
"""Makes bar detection stricter than for keyframes, so that dim margins do not vary the crop."""
MIN_EDGE_BRIGHTNESS_RATIO = 0.75
"""An edge row or column darker than this ratio of its inner neighbor overlaps a black bar."""

_RAMP = np.arange(1, 2 * OVERSAMPLING_FACTOR, 2, dtype=np.float32)
_TRIANGULAR_WINDOW = np.r_[_RAMP, _RAMP[::-1]] / (2 * _RAMP.sum())


class Fingerprinter:
    """Averages each sample over two intervals, so that it tolerates a copy's temporal offset."""

    def __init__(self) -> None:
        self._samples = bytearray()
        self._window: list[RgbImage] = []
        self._subsample_count = 0
        self._current_thumbnail: FrameThumbnail | None = None

    def process_frame(self, thumbnail: FrameThumbnail) -> None:
        self._sample_until(thumbnail.time_s)
        self._current_thumbnail = thumbnail

    def finish_video(self, end_s: float, display_properties: DisplayProperties) -> bytes:
        """Return the serialized fingerprint, in display orientation."""
        sample_count = max(round(end_s / SAMPLE_INTERVAL_S), 1)
        # The window of the last sample extends half an interval beyond the end of its own.
        self._sample_until((sample_count + 0.5) * SAMPLE_INTERVAL_S)
        samples = np.frombuffer(self._samples, np.uint8).reshape(-1, SAMPLE_SIZE_PX, SAMPLE_SIZE_PX)
        oriented_samples = display_properties.apply_orientation(samples.transpose(1, 2, 0))
        return pack_fingerprint(oriented_samples.transpose(2, 0, 1))

    def _sample_until(self, time_s: float) -> None:
        """Use the current thumbnail for every subsample before `time_s`."""
        while self._current_thumbnail and _get_subsample_time_s(self._subsample_count) < time_s:
            self._subsample_count += 1
            self._window.append(self._current_thumbnail.image)
            if len(self._window) == len(_TRIANGULAR_WINDOW):
                self._samples += _compute_sample(np.array(self._window)).tobytes()
                del self._window[:OVERSAMPLING_FACTOR]


def _get_subsample_time_s(index: int) -> float:
    """Return the center of subsample `index`. The first window starts half an interval before 0."""
    return ((index + 0.5) / OVERSAMPLING_FACTOR - 0.5) * SAMPLE_INTERVAL_S


def _compute_sample(images: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Reduce `images` (window size, height, width, 3) to one gray image without black bars."""
    mean_image = (_TRIANGULAR_WINDOW @ images.reshape(len(images), -1)).reshape(images.shape[1:])
    gray = cast(FloatArray, cv2.cvtColor(mean_image, cv2.COLOR_RGB2GRAY))
    # Subtract the minimum, because the bars of a brightened copy are gray.
    amplified = np.minimum((gray - gray.min()) * BAR_DETECTION_GAIN, 255).astype(np.uint8)
    rows, columns = find_content_region(np.dstack([amplified] * 3))
    content = gray[
        _trim_partial_edges(gray[:, columns], rows), _trim_partial_edges(gray[rows].T, columns)
    ]
    sample = cv2.resize(content, (SAMPLE_SIZE_PX, SAMPLE_SIZE_PX), interpolation=cv2.INTER_AREA)
    return np.asarray(sample + 0.5, np.uint8)  # Round half up.


def _trim_partial_edges(lines: FloatArray, span: slice) -> slice:
    """Remove the first and the last of `lines[span]` if they overlap a black bar."""
    first, last = span.start, span.stop - 1
    if first > 0 and lines[first].sum() < MIN_EDGE_BRIGHTNESS_RATIO * lines[first + 1].sum():
        first += 1
    if (
        last < len(lines) - 1
        and lines[last].sum() < MIN_EDGE_BRIGHTNESS_RATIO * lines[last - 1].sum()
    ):
        last -= 1
    return slice(first, last + 1)
