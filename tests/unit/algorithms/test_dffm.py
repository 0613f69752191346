import numpy as np
import pytest

from videotovecs.algorithms.dffm import BV, COCO_CLASSES, CONVPV, OV, SV, compute_dffm
from videotovecs.algorithms.types import Detections


def create_detections(*names_and_scores):
    classes = np.array([COCO_CLASSES.index(name) for name, _ in names_and_scores], dtype=np.int64)
    scores = np.array([score for _, score in names_and_scores], dtype=np.float32)
    return Detections(classes, scores, np.zeros((len(classes), 4), dtype=np.float32))


def get_values_by_class(block):
    return {COCO_CLASSES[index]: float(block[index]) for index in np.flatnonzero(block)}


def test_ov_sv_and_bv_match_the_example_in_the_paper():
    detections = create_detections(
        ("car", 1), ("dog", 0.997), ("horse", 0.993), ("person", 0.992), ("person", 0.979)
    )
    dffm = compute_dffm(detections, np.zeros((5, 128), dtype=np.float32))
    assert dffm.shape == (368,)
    assert get_values_by_class(dffm[OV]) == {"person": 2, "car": 1, "dog": 1, "horse": 1}
    assert get_values_by_class(dffm[SV]) == pytest.approx(
        {"person": 1.971, "car": 1, "dog": 0.997, "horse": 0.993}, abs=1e-6
    )
    assert get_values_by_class(dffm[BV]) == {"person": 1, "car": 1, "dog": 1, "horse": 1}


def test_convpv_is_the_mean_of_the_crop_vectors():
    crop_vectors = np.array([[1] * 128, [4] * 128], dtype=np.float32)
    dffm = compute_dffm(create_detections(("cat", 0.9), ("cup", 0.8)), crop_vectors)
    assert (dffm[CONVPV] == 2.5).all()


def test_dffm_without_detections_is_zero():
    assert not compute_dffm(create_detections(), np.zeros((0, 128), dtype=np.float32)).any()


def test_detections_reject_arrays_of_different_lengths():
    with pytest.raises(ValueError, match=r"boxes \(2, 4\), but they have \(2,\) and \(1, 4\)"):
        Detections(np.zeros(2, np.int64), np.zeros(2, np.float32), np.zeros((1, 4), np.float32))
