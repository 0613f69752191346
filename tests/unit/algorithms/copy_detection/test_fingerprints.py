import numpy as np

from videotovecs.algorithms.copy_detection.fingerprints import (
    PackedFingerprint,
    pack_fingerprint,
    unpack_fingerprint,
)


def test_fingerprint_round_trips_whole_and_by_range():
    fingerprint = np.random.default_rng(0).integers(0, 256, (500, 16, 16), np.uint8)
    data = pack_fingerprint(fingerprint)
    assert np.array_equal(unpack_fingerprint(data), fingerprint)
    assert np.array_equal(PackedFingerprint(data)[230:370], fingerprint[230:370])
