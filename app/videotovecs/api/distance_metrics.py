"""The query parameters `metric` and `alpha`."""

from videotovecs.algorithms.dffm import DFFM_BLOCKS
from videotovecs.algorithms.distances import DffmMetric, DistanceMetric, MetricName, SceneMetric
from videotovecs.exceptions import InvalidInputError

_MAX_WEIGHT = 1e6
"""It keeps weighted distances finite in float32."""


def parse_metric(name: MetricName, alpha: str | None = None) -> DistanceMetric:
    if alpha is None:
        return SceneMetric() if name == "scene" else DffmMetric()
    if name != "dffm":
        raise InvalidInputError("invalid_request", "alpha: It weights the DFFM. Add metric=dffm.")
    try:
        weights = tuple(map(float, alpha.split(",")))
    except ValueError:
        weights = ()
    is_in_range = all(0 <= weight <= _MAX_WEIGHT for weight in weights)
    if len(weights) != len(DFFM_BLOCKS) or not any(weights) or not is_in_range:
        detail = "alpha: Give four weights, none negative and not all 0, as in alpha=1,1,1,0."
        raise InvalidInputError("invalid_request", detail)
    return DffmMetric(weights)
