"""A classifier's metrics on held-out videos."""

from dataclasses import dataclass

import numpy as np

from videotovecs.algorithms import metrics
from videotovecs.algorithms.classification.dataset import Target
from videotovecs.algorithms.types import BoolArray, FloatArray

_LABEL_THRESHOLD = 0.5
"""The probability from which a label counts as predicted."""
_RANKING_METRICS = {
    "hit_at_1": metrics.compute_hit_at_1,
    "perr": metrics.compute_perr,
    "gap": metrics.compute_gap,
    "map": metrics.compute_mean_average_precision,
}
_METRICS_BY_TARGET = {
    "genre": {"accuracy": metrics.compute_accuracy} | _RANKING_METRICS,
    "labels": _RANKING_METRICS,
}


@dataclass(frozen=True)
class LabelReport:
    """The metrics of one class. The field names are stored and returned by the API."""

    name: str
    support: int
    """The number of held-out videos that have the class."""
    precision: float | None
    """None if the class was never predicted."""
    recall: float | None
    average_precision: float | None


@dataclass(frozen=True)
class ClassificationReport:
    """The field names are stored and returned by the API."""

    metrics: dict[str, float | None]
    """The values are None if no held-out video has a class."""
    per_label: list[LabelReport]
    confusion: list[list[int]] | None
    """For genres. Rows are true and columns predicted, both in the order of `per_label`."""


def build_report(
    target: Target, names: tuple[str, ...], y_true: BoolArray, probabilities: FloatArray
) -> ClassificationReport:
    """Evaluate `probabilities` against `y_true`, both (n, c), for n ≥ 0 held-out videos."""
    metric_values = {
        name: compute_metric(y_true, probabilities) if y_true.any() else None
        for name, compute_metric in _METRICS_BY_TARGET[target].items()
    }
    if target == "genre":
        y_pred = probabilities.argmax(axis=1)[:, None] == np.arange(len(names))
        confusion = (y_true.T.astype(np.float32) @ y_pred).astype(int).tolist()
    else:
        y_pred, confusion = probabilities >= _LABEL_THRESHOLD, None
    per_label = list(map(_build_label_report, names, y_true.T, y_pred.T, probabilities.T))
    return ClassificationReport(metric_values, per_label, confusion)


def matches_baseline(
    target: Target, y_true: BoolArray, y_score: FloatArray, baseline_score: FloatArray
) -> bool:
    """Return whether `y_score` is at most one standard error worse than `baseline_score`.

    All arrays are (n, c). The metric is accuracy for genres and mean average precision for labels.
    """
    compute_metric = (
        metrics.compute_top_1_hits
        if target == "genre"
        else metrics.compute_per_class_average_precision
    )
    gains = compute_metric(y_true, y_score).astype(float) - compute_metric(y_true, baseline_score)
    return not len(gains) or bool(gains.mean() >= -gains.std() / np.sqrt(len(gains)))


def _build_label_report(
    name: str, y_true: BoolArray, y_pred: BoolArray, probabilities: FloatArray
) -> LabelReport:
    """All arrays are (n,)."""
    support = int(y_true.sum())
    return LabelReport(
        name,
        support=support,
        precision=float(y_true[y_pred].mean()) if y_pred.any() else None,
        recall=float(y_pred[y_true].mean()) if support else None,
        average_precision=(
            metrics.compute_average_precision(y_true, probabilities) if support else None
        ),
    )
