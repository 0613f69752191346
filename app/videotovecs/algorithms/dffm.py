"""The paper's deep features frame matrix (DFFM): OV, SV, BV and ConvPV, concatenated."""

import numpy as np

from videotovecs.algorithms.types import Detections, FloatArray

COCO_CLASSES = tuple(
    name.strip()
    for name in """
    person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light,
    fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow,
    elephant, bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee,
    skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard,
    tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple,
    sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch,
    potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone,
    microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear,
    hair drier, toothbrush
    """.split(",")  # noqa: SIM905
)

OV = slice(0, 80)
"""The number of objects of each class."""
SV = slice(80, 160)
"""The sum of the scores of each class."""
BV = slice(160, 240)
"""1 for each class that has an object, otherwise 0."""
CONVPV = slice(240, 368)
"""The mean ConvPool vector of the objects' crops."""

DFFM_BLOCKS = (OV, SV, BV, CONVPV)
DFFM_DIMENSION: int = CONVPV.stop
CONVPV_DIMENSION: int = CONVPV.stop - CONVPV.start
SKETCH_DIMENSION = len(COCO_CLASSES) + CONVPV_DIMENSION


def compute_dffm(detections: Detections, crop_vectors: FloatArray) -> FloatArray:
    """Return one keyframe's DFFM, (368,), from its n objects and their `crop_vectors`, (n, 128)."""
    class_count = len(COCO_CLASSES)
    dffm = np.zeros(DFFM_DIMENSION, dtype=np.float32)
    dffm[OV] = np.bincount(detections.classes, minlength=class_count)
    dffm[SV] = np.bincount(detections.classes, weights=detections.scores, minlength=class_count)
    dffm[BV] = dffm[OV] > 0
    if len(crop_vectors):
        dffm[CONVPV] = crop_vectors.mean(axis=0)
    return dffm


def compute_sketches(dffms: FloatArray) -> FloatArray:
    """Reduce `dffms`, (n, 368), to (n, 208) vectors for approximate nearest-neighbor search.

    OV, SV and BV are strongly correlated, so the Euclidean distance of their sum approximates the
    sum of their three distances, and ranks similar frames nearly as the paper's distance does.
    """
    return np.hstack([dffms[:, OV] + dffms[:, SV] + dffms[:, BV], dffms[:, CONVPV]])
