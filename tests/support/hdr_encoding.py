"""Converts SDR frames to 16-bit HDR signals, following ITU-R BT.2100 and BT.2408.

The constants are independent of `tone_mapping`, which these frames are used to test.
"""

import cv2
import numpy as np

SDR_GAMMA = 2.4
REFERENCE_WHITE_NITS = 203
MAX_CODE_VALUE = 2**16 - 1
BT709_TO_BT2020 = np.array(
    [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
)
BT2020_LUMINANCE_WEIGHTS = np.float32([0.2627, 0.6780, 0.0593])

PQ_PEAK_NITS = 10_000
PQ_M1, PQ_M2 = 2610 / 16384, 2523 / 32
PQ_C1, PQ_C2, PQ_C3 = 3424 / 4096, 2413 / 128, 2392 / 128

HLG_PEAK_NITS = 1000
HLG_A, HLG_B, HLG_C = 0.17883277, 0.28466892, 0.55991073
HLG_INVERSE_OOTF_EXPONENT = -1 / 6
"""(1 − γ) / γ for the system gamma of 1.2."""


def convert_to_pq(frame):
    power = (_convert_to_bt2020_nits(frame) / PQ_PEAK_NITS) ** PQ_M1
    signal = ((PQ_C1 + PQ_C2 * power) / (1 + PQ_C3 * power)) ** PQ_M2
    return (signal * MAX_CODE_VALUE).astype(np.uint16)


def convert_to_hlg(frame):
    # The two small constants avoid a negative power and a logarithm of 0.
    display_light = _convert_to_bt2020_nits(frame) / HLG_PEAK_NITS + 1e-9
    luminance = (display_light @ BT2020_LUMINANCE_WEIGHTS)[..., None]
    scene_light = display_light * luminance**HLG_INVERSE_OOTF_EXPONENT
    log_segment = HLG_A * np.log(np.maximum(12 * scene_light - HLG_B, 1e-6)) + HLG_C
    signal = np.where(scene_light <= 1 / 12, np.sqrt(3 * scene_light), log_segment)
    return (signal * MAX_CODE_VALUE).astype(np.uint16)


def _convert_to_bt2020_nits(frame):
    linear = (frame / np.float32(255)) ** SDR_GAMMA
    return REFERENCE_WHITE_NITS * cv2.transform(linear, BT709_TO_BT2020)
