"""The similarity of two aligned sequences of contrast-normalized images.

Similar images show only that the camera view is the same. Similar motion shows that the time is.
"""

from dataclasses import dataclass

import numpy as np

from videotovecs.algorithms.copy_detection.image_filters import MOTION_LAG, compute_motion
from videotovecs.algorithms.copy_detection.spatial_alignment import GRID_SIZE
from videotovecs.algorithms.types import BoolArray, FloatArray, IndexArray

OVERLAY_ROW_COUNT = 5
"""The grid rows that are ignored as a possible banner or logo. They may wrap from bottom to top."""
MIN_IMAGE_SIMILARITY = 0.8
"""Two images match from this similarity."""
MIN_MOTION_SIMILARITY = 0.65
"""Motion matches from this similarity. Differences of images are noisier than the images."""
MOTION_MISMATCH_SIMILARITY = 0.3
"""Motion with a lower similarity contradicts a match of the images."""
ENERGY_EPSILON = 0.0003
"""Added to the divisor of a similarity, so that it is 0 for featureless images."""
NOISE_ENERGY = 0.025
"""The energy of the differences that heavy compression can cause in a static image."""
MIN_ENERGY_RATIO = 0.5
"""Of the weaker to the stronger image of a motion step. A lower ratio indicates a fade."""

_VISIBLE_ROW_SETS = (
    np.arange(GRID_SIZE)[:, None] + np.arange(OVERLAY_ROW_COUNT, GRID_SIZE)
) % GRID_SIZE
"""(GRID_SIZE, GRID_SIZE − OVERLAY_ROW_COUNT) the other rows, for each position of the overlay."""


@dataclass(frozen=True)
class AlignedFrames:
    """n pairs of corresponding images. Both arrays are (n, rows, GRID_SIZE)."""

    probe: FloatArray
    reference: FloatArray

    def __getitem__(self, sample_range: slice) -> "AlignedFrames":
        return AlignedFrames(self.probe[sample_range], self.reference[sample_range])

    def find_visible_rows(self) -> IndexArray:
        """Return the rows outside the band with the largest error, which may be an overlay."""
        row_errors = ((self.probe - self.reference) ** 2).sum(axis=(0, 2))
        return np.asarray(_VISIBLE_ROW_SETS[row_errors[_VISIBLE_ROW_SETS].sum(axis=1).argmin()])

    def select_rows(self, rows: IndexArray) -> "AlignedFrames":
        return AlignedFrames(self.probe[:, rows], self.reference[:, rows])

    def compute_motion(self) -> "AlignedFrames":
        """Return the n − `MOTION_LAG` pairs of temporal differences."""
        return AlignedFrames(compute_motion(self.probe), compute_motion(self.reference))

    @property
    def energy(self) -> FloatArray:
        """(n,) the sum of the two images' mean squares."""
        return _compute_mean_square(self.probe) + _compute_mean_square(self.reference)

    @property
    def error(self) -> FloatArray:
        """(n,) the mean squared difference."""
        return _compute_mean_square(self.probe - self.reference)

    @property
    def similarity(self) -> FloatArray:
        """(n,) about 1 for equal images, and about 0 for unrelated or featureless ones."""
        energy = self.energy
        return (energy - self.error) / (energy + ENERGY_EPSILON)

    def detect_matching_frames(self) -> BoolArray:
        """Return (n,) flags: the images match, and the motion before or after is no mismatch."""
        is_similar = self._test_similarity(MIN_IMAGE_SIMILARITY)
        is_compatible = self.compute_motion()._test_similarity(MOTION_MISMATCH_SIMILARITY)
        if len(is_compatible) < MOTION_LAG:
            return is_similar
        padding = np.zeros(MOTION_LAG, bool)
        has_compatible_motion = np.r_[padding, is_compatible] | np.r_[is_compatible, padding]
        return np.asarray(is_similar & has_compatible_motion)

    def detect_matching_motion(self) -> BoolArray:
        """Return (n − `MOTION_LAG`,) flags: the motion matches, and is not a fade."""
        energy = self.energy
        later, earlier = energy[MOTION_LAG:], energy[:-MOTION_LAG]
        is_steady = np.minimum(later, earlier) > np.maximum(later, earlier) * MIN_ENERGY_RATIO
        return np.asarray(is_steady & (self.compute_motion().similarity >= MIN_MOTION_SIMILARITY))

    def has_consistent_motion(self) -> bool:
        """Return whether all motion either matches or is within the compression noise."""
        return bool(self.compute_motion()._test_similarity(MIN_MOTION_SIMILARITY).all())

    def _test_similarity(self, min_similarity: float) -> BoolArray:
        """Return (n,) flags: the pair has `min_similarity`, allowing for compression noise."""
        return self.error <= (1 - min_similarity) * self.energy + NOISE_ENERGY


def _compute_mean_square(images: FloatArray) -> FloatArray:
    sums = np.einsum("nyx,nyx->n", images, images)
    return np.asarray(sums / np.prod(images.shape[1:]), np.float32)
