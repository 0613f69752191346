"""The spatial transform between two videos' frames: cropping, padding and mirroring."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from videotovecs.algorithms.copy_detection.fingerprints import SAMPLE_SIZE_PX
from videotovecs.algorithms.copy_detection.image_filters import (
    build_gaussian_kernel,
    compute_cell_centers,
    normalize_local_contrast,
    resample_images,
)
from videotovecs.algorithms.types import FloatArray

GRID_SIZE = 13
"""The width and height of an aligned image, in cells: an 80% crop of a 16-pixel sample."""
ANTIALIASING_SIGMA = 0.55 / GRID_SIZE
"""As a fraction of the common range: about half a cell."""
MIN_SIGMA = 0.5 / SAMPLE_SIZE_PX
"""Half a pixel of the probe. A narrower kernel would not interpolate between pixels."""
MAX_ITERATIONS = 8
"""Of the Gauss-Newton refinement."""
MAX_UPDATE = 0.05
"""For one iteration, as a fraction of the common range. The linearization holds below a cell."""
CONVERGENCE_TOLERANCE = MAX_UPDATE / 10
CAUCHY_SCALE = 0.5
"""The contrast-normalized residual at which a cell has half weight, as a probable overlay."""
DAMPING = 10
"""Added to the diagonal of the normal equations, which are singular for a featureless image."""

_GRADIENT_OPERATOR = np.asarray(np.gradient(np.eye(GRID_SIZE), 1 / GRID_SIZE, axis=0), np.float32)


class _Interval(NamedTuple):
    start: float
    stop: float


class _AxisKernels(NamedTuple):
    """(GRID_SIZE, SAMPLE_SIZE_PX) weights that resample the common range from each video."""

    probe: FloatArray
    reference: FloatArray


class _TransformUpdate(NamedTuple):
    """In fractions of the common range."""

    row_translation: float
    row_scale_change: float
    column_translation: float
    column_scale_change: float


@dataclass(frozen=True)
class AxisTransform:
    """Position p in the reference is position `shift + scale · p` in the probe."""

    shift: float = 0.0
    scale: float = 1.0

    def invert(self) -> "AxisTransform":
        return AxisTransform(-self.shift / self.scale, 1 / self.scale)

    def mirror(self) -> "AxisTransform":
        return AxisTransform(1 - self.shift, -self.scale)

    def build_probe_kernel(self, positions: FloatArray, sigma: float) -> FloatArray:
        """Return weights that sample the probe. The arguments are in reference coordinates."""
        return build_gaussian_kernel(positions * self.scale + self.shift, sigma * abs(self.scale))

    @cached_property
    def common_range(self) -> _Interval:
        """The range of the reference that is also visible in the probe."""
        start, stop = sorted((-self.shift / self.scale, (1 - self.shift) / self.scale))
        return _Interval(max(start, 0), min(stop, 1))

    @cached_property
    def kernels(self) -> _AxisKernels:
        start, stop = self.common_range
        positions = compute_cell_centers(GRID_SIZE, start, stop)
        sigma = max(ANTIALIASING_SIGMA * (stop - start), MIN_SIGMA / abs(self.scale))
        return _AxisKernels(
            self.build_probe_kernel(positions, sigma), build_gaussian_kernel(positions, sigma)
        )

    def apply_update(self, translation: float, scale_change: float) -> "AxisTransform":
        """Translate, and scale about the center. Both are in fractions of the common range."""
        start, stop = self.common_range
        shift = translation * (stop - start) - scale_change * (start + stop) / 2
        return AxisTransform(self.shift + self.scale * shift, self.scale * (1 + scale_change))


@dataclass(frozen=True)
class SpatialTransform:
    rows: AxisTransform
    columns: AxisTransform

    def align_probe(self, samples: FloatArray) -> FloatArray:
        """Return the common region of `samples`, contrast-normalized, (n, GRID_SIZE, GRID_SIZE)."""
        region = resample_images(samples, self.rows.kernels.probe, self.columns.kernels.probe)
        return normalize_local_contrast(region)

    def align_reference(self, samples: FloatArray) -> FloatArray:
        """Return the same as `align_probe`, for `samples` of the reference."""
        row_kernel, column_kernel = self.rows.kernels.reference, self.columns.kernels.reference
        return normalize_local_contrast(resample_images(samples, row_kernel, column_kernel))

    def refine(self, probe: FloatArray, reference: FloatArray) -> "SpatialTransform":
        """Fit to corresponding samples, both (n, 16, 16), by Gauss-Newton with Cauchy weights."""
        transform = self
        for _ in range(MAX_ITERATIONS):
            update = _solve_update(
                transform.align_probe(probe), transform.align_reference(reference)
            )
            transform = SpatialTransform(
                transform.rows.apply_update(update.row_translation, update.row_scale_change),
                transform.columns.apply_update(
                    update.column_translation, update.column_scale_change
                ),
            )
            if max(map(abs, update)) < CONVERGENCE_TOLERANCE:
                break
        return transform


def _solve_update(probe: FloatArray, reference: FloatArray) -> _TransformUpdate:
    """Return one damped Gauss-Newton step for aligned images, both (n, GRID_SIZE, GRID_SIZE)."""
    mean_images, center_offsets = (probe + reference) / 2, compute_cell_centers(GRID_SIZE) - 0.5
    gradient_y, gradient_x = _GRADIENT_OPERATOR @ mean_images, mean_images @ _GRADIENT_OPERATOR.T
    derivatives = [
        gradient_y,
        gradient_y * center_offsets[:, None],
        gradient_x,
        gradient_x * center_offsets,
    ]
    jacobian = np.array(derivatives).reshape(len(derivatives), -1)
    residuals = (reference - probe).ravel()
    weighted_jacobian = jacobian / (1 + (residuals / CAUCHY_SCALE) ** 2)
    normal_matrix = weighted_jacobian @ jacobian.T + DAMPING * np.eye(len(derivatives))
    update = np.linalg.solve(normal_matrix, weighted_jacobian @ residuals)
    return _TransformUpdate(*np.clip(update, -MAX_UPDATE, MAX_UPDATE).tolist())
