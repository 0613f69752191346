"""A coarse search for pairs of similar samples, under a fixed set of crops and mirroring."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from videotovecs.algorithms.copy_detection.fingerprints import SAMPLE_SIZE_PX
from videotovecs.algorithms.copy_detection.image_filters import (
    compute_cell_centers,
    normalize_local_contrast,
    resample_images,
)
from videotovecs.algorithms.copy_detection.spatial_alignment import AxisTransform, SpatialTransform
from videotovecs.algorithms.types import FloatArray, IndexArray, l2_normalize

DESCRIPTOR_GRID_SIZE = 8
"""A descriptor is a contrast-normalized image of this width and height, flattened."""
DESCRIPTOR_DIMENSION = DESCRIPTOR_GRID_SIZE**2
DESCRIPTOR_SIGMA = 0.04
"""As a fraction of the frame. About half a descriptor cell, which tolerates an inexact crop."""
MIN_DESCRIPTOR_SIMILARITY = 0.7
"""The cosine similarity that makes a pair of samples a seed."""
ANCHOR_STRIDE = 4
"""In samples. An anchor is a probe sample that is compared with all reference samples."""
MIN_ANCHOR_COUNT = 5
"""The stride is reduced for a short probe, to keep this many anchors."""
MAX_CROPPED_PAIR_COUNT = 3_000_000
"""The pairs of samples that are compared under all transforms. It bounds the time for a pair."""
MAX_UNCROPPED_PAIR_COUNT = 100_000_000
"""The pairs that are also compared without crops, if the first limit increased the stride."""
PAIR_BATCH_SIZE = 2**13
"""The pairs of samples in one matrix product. It bounds the memory."""

_DESCRIPTOR_POSITIONS = compute_cell_centers(DESCRIPTOR_GRID_SIZE, 0.16, 0.84)
"""The center of the frame, which crops retain and overlays rarely cover."""
_IDENTITY = SpatialTransform(AxisTransform(), AxisTransform())

# The crops that are searched, in fractions of the frame. They are dense enough for
# `SpatialTransform.refine` to reach any crop down to about 75% from one of them.
_STRONG_CROP_SCALE = 0.8
_STRONG_CROP_ORIGINS = ((0.1, 0.1), *product((0.01, 0.07, 0.13, 0.19), repeat=2))
_MILD_CROP_SCALE = 0.9
_MILD_CROP_ORIGINS = ((0.05, 0.05), *product((0, 0.1), repeat=2))
_SINGLE_AXIS_CROP_STARTS = (0, 0.1, 0.2)


@dataclass(frozen=True)
class Seed:
    """A candidate match of one probe sample and one reference sample."""

    similarity: float
    probe_index: int
    reference_index: int
    transform: SpatialTransform


@dataclass(frozen=True)
class _TransformBank:
    """v transforms, of which the second half mirrors the first, and their descriptor kernels."""

    transforms: list[SpatialTransform]
    row_kernels: FloatArray
    """(v, DESCRIPTOR_GRID_SIZE, SAMPLE_SIZE_PX)"""
    column_kernels: FloatArray
    """(v, SAMPLE_SIZE_PX, DESCRIPTOR_GRID_SIZE), transposed for multiplication from the right."""


def compute_descriptors(samples: FloatArray, transform: SpatialTransform = _IDENTITY) -> FloatArray:
    """Return (n, DESCRIPTOR_DIMENSION) L2-normalized descriptors of `samples`, (n, 16, 16).

    Samples of the probe need their `transform`, so that they describe the reference's center.
    """
    images = resample_images(
        normalize_local_contrast(samples),
        _build_descriptor_kernel(transform.rows),
        _build_descriptor_kernel(transform.columns),
    )
    return l2_normalize(images.reshape(len(samples), -1))


def find_seeds(probe: FloatArray, reference_descriptors: FloatArray) -> Iterator[Seed]:
    """Yield the most similar reference sample for evenly spaced samples of `probe`, (n, 16, 16)."""
    min_stride = min(ANCHOR_STRIDE, max(len(probe) // MIN_ANCHOR_COUNT, 1))
    for include_crops, max_pair_count in (
        (True, MAX_CROPPED_PAIR_COUNT),
        (False, MAX_UNCROPPED_PAIR_COUNT),
    ):
        stride = max(min_stride, len(probe) * len(reference_descriptors) // max_pair_count)
        anchors = np.arange(stride // 2, len(probe), stride)
        bank = _build_transform_bank(include_crops)
        yield from _match_anchors(probe, anchors, reference_descriptors, bank)
        if stride == min_stride:
            break


def _match_anchors(
    probe: FloatArray, anchors: IndexArray, reference_descriptors: FloatArray, bank: _TransformBank
) -> Iterator[Seed]:
    """Yield up to two seeds for each anchor, one of them mirrored.

    A nearly symmetric image matches both ways, and the more similar way may be the wrong one.
    """
    reference_length = len(reference_descriptors)
    batch_size = max(PAIR_BATCH_SIZE // max(reference_length, DESCRIPTOR_DIMENSION), 1)
    for start in range(0, len(anchors), batch_size):
        batch = anchors[start : start + batch_size]
        descriptors = _compute_bank_descriptors(normalize_local_contrast(probe[batch]), bank)
        # (anchors, unmirrored or mirrored, transforms · reference samples)
        similarities = (descriptors @ reference_descriptors.T).reshape(len(batch), 2, -1)
        has_seed = similarities.max(axis=2) >= MIN_DESCRIPTOR_SIMILARITY
        for batch_index, is_mirrored in np.argwhere(has_seed).tolist():
            best_index = int(similarities[batch_index, is_mirrored].argmax())
            transform_index, reference_index = divmod(best_index, reference_length)
            yield Seed(
                float(similarities[batch_index, is_mirrored, best_index]),
                int(batch[batch_index]),
                reference_index,
                bank.transforms[is_mirrored * len(bank.transforms) // 2 + transform_index],
            )


def _compute_bank_descriptors(images: FloatArray, bank: _TransformBank) -> FloatArray:
    """Return (n · v, DESCRIPTOR_DIMENSION) descriptors of `images`, (n, 16, 16), under `bank`.

    The images are concatenated horizontally, so that each transform needs one matrix product.
    """
    transform_count = len(bank.transforms)
    row_filtered = bank.row_kernels.reshape(-1, SAMPLE_SIZE_PX) @ np.hstack(list(images))
    filtered = row_filtered.reshape(transform_count, -1, SAMPLE_SIZE_PX) @ bank.column_kernels
    grids = filtered.reshape(transform_count, DESCRIPTOR_GRID_SIZE, len(images), -1)
    return l2_normalize(grids.transpose(2, 0, 1, 3).reshape(-1, DESCRIPTOR_DIMENSION))


def _build_descriptor_kernel(axis: AxisTransform) -> FloatArray:
    return axis.build_probe_kernel(_DESCRIPTOR_POSITIONS, DESCRIPTOR_SIGMA)


def _build_crops() -> list[SpatialTransform]:
    """Return the transforms under which the reference is a crop of the probe."""
    crops = [
        SpatialTransform(AxisTransform(top, scale), AxisTransform(left, scale))
        for scale, origins in (
            (_STRONG_CROP_SCALE, _STRONG_CROP_ORIGINS),
            (_MILD_CROP_SCALE, _MILD_CROP_ORIGINS),
        )
        for top, left in origins
    ]
    cropped_axes = [AxisTransform(start, _STRONG_CROP_SCALE) for start in _SINGLE_AXIS_CROP_STARTS]
    crops += [SpatialTransform(axis, AxisTransform()) for axis in cropped_axes]
    crops += [SpatialTransform(AxisTransform(), axis) for axis in cropped_axes]
    return crops


@cache
def _build_transform_bank(include_crops: bool) -> _TransformBank:
    crops = _build_crops() if include_crops else []
    inverse_crops = [SpatialTransform(crop.rows.invert(), crop.columns.invert()) for crop in crops]
    unmirrored = [_IDENTITY, *crops, *inverse_crops]
    transforms = unmirrored + [
        SpatialTransform(transform.rows, transform.columns.mirror()) for transform in unmirrored
    ]
    return _TransformBank(
        transforms,
        np.array([_build_descriptor_kernel(transform.rows) for transform in transforms]),
        np.array([_build_descriptor_kernel(transform.columns).T for transform in transforms]),
    )
