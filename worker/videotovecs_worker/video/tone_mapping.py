"""Converts HDR and wide-gamut signals to SDR, following ITU-R BT.2100 and BT.2408."""

from functools import cache
from typing import cast

import cv2
import numpy as np

from videotovecs.algorithms.types import FloatArray, RgbImage
from videotovecs_worker.video.frame import PixelArray, TransferFunction

REFERENCE_WHITE_NITS = 203
"""The HDR luminance that maps to SDR white (BT.2408)."""
SDR_GAMMA = 2.4
"""The exponent of the SDR display transfer function (BT.1886)."""
KNEE_POINT = 0.6
"""Linear values below this fraction of reference white are not compressed."""
PEAK_QUANTILE = 0.999
"""The quantile that is used as the image's peak, so that isolated pixels do not determine it."""
PEAK_SAMPLING_STRIDE_PX = 4

# The constants of the PQ and HLG transfer functions, named as in BT.2100.
PQ_PEAK_NITS = 10_000
PQ_M1 = 0.1593017578125
PQ_M2 = 78.84375
PQ_C1 = 0.8359375
PQ_C2 = 18.8515625
PQ_C3 = 18.6875
HLG_PEAK_NITS = 1000
HLG_A = 0.17883277
HLG_B = 0.28466892
HLG_C = 0.55991073
HLG_OOTF_EXPONENT = 0.2
"""The system gamma at HLG_PEAK_NITS, minus 1."""

_BT2020_LUMINANCE_WEIGHTS = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def convert_to_sdr(
    pixels: PixelArray, transfer_function: TransferFunction, is_wide_gamut: bool
) -> RgbImage:
    """Convert `pixels` (height, width, 3) to 8-bit BT.709 RGB."""
    if transfer_function == "sdr" and not is_wide_gamut:
        return cast(RgbImage, pixels)
    max_code_value = int(np.iinfo(pixels.dtype).max)
    linear = _build_linearization_table(transfer_function, max_code_value)[pixels]
    if transfer_function == "hlg":
        linear *= (linear @ _BT2020_LUMINANCE_WEIGHTS)[..., None] ** HLG_OOTF_EXPONENT
        linear *= HLG_PEAK_NITS / REFERENCE_WHITE_NITS
    if is_wide_gamut:
        linear = np.maximum(cast(FloatArray, cv2.transform(linear, _BT2020_TO_BT709)), 0)
    if transfer_function != "sdr":
        linear = _compress_highlights(linear)
    return cast(RgbImage, cv2.convertScaleAbs(linear ** (1 / SDR_GAMMA), alpha=255))


@cache
def _build_linearization_table(
    transfer_function: TransferFunction, max_code_value: int
) -> FloatArray:
    """Return linear light for each code value. 1 is reference white, or for HLG the scene peak."""
    signal = np.linspace(0, 1, max_code_value + 1)
    if transfer_function == "pq":
        root = signal ** (1 / PQ_M2)
        ratio = np.maximum(root - PQ_C1, 0) / (PQ_C2 - PQ_C3 * root)
        linear = ratio ** (1 / PQ_M1) * PQ_PEAK_NITS / REFERENCE_WHITE_NITS
    elif transfer_function == "hlg":
        exponential_segment = (np.exp((signal - HLG_C) / HLG_A) + HLG_B) / 12
        linear = np.where(signal <= 0.5, signal**2 / 3, exponential_segment)
    else:
        linear = signal**SDR_GAMMA
    return np.asarray(linear, np.float32)


def _compress_highlights(linear: FloatArray) -> FloatArray:
    """Compress the values above `KNEE_POINT`, preserving hue, so that the peak maps to 1."""
    max_channel = np.maximum(np.maximum(linear[..., 0], linear[..., 1]), linear[..., 2])
    subsampled = max_channel[::PEAK_SAMPLING_STRIDE_PX, ::PEAK_SAMPLING_STRIDE_PX]
    peak = float(np.quantile(subsampled, PEAK_QUANTILE))
    if peak <= 1:
        return linear
    excess = np.maximum(max_channel - KNEE_POINT, 0)
    curvature = 1 / (1 - KNEE_POINT) - 1 / (peak - KNEE_POINT)
    compressed = KNEE_POINT + excess / (1 + excess * curvature)
    return cast(FloatArray, linear * (compressed / np.maximum(max_channel, KNEE_POINT))[..., None])
