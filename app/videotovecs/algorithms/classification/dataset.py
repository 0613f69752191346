"""The training data of an estimator, and the types that all estimators share."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from numpy.typing import NDArray

from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.types import BoolArray, FloatArray, IndexArray

Target = Literal["genre", "labels"]
ModelParameters = dict[str, NDArray[Any]]
"""A fitted model's arrays by name. The names are part of a classifier's serialized format."""

RANDOM_SEED = 0
"""Seeds all sampling and initialization, so that training is reproducible."""


@dataclass(frozen=True)
class Dataset:
    target: Target
    features: FeatureBatch
    y_true: BoolArray
    """(n, c). For genres, each row has exactly one True."""
    text_vectors: FloatArray
    """(c, d) the text vector of each class."""

    def select_rows(self, rows: IndexArray) -> "Dataset":
        return replace(self, features=self.features.select_rows(rows), y_true=self.y_true[rows])
