"""The interface of the object detectors, and the selection of a profile's detector."""

from collections.abc import Sequence
from typing import Protocol

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.algorithms.types import Detections, RgbImage
from videotovecs.inference.detectors.detr import DetrDetector
from videotovecs.inference.detectors.retinanet import RetinaNetDetector
from videotovecs.inference.registry import get_detector_spec
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.runtime.session import open_session
from videotovecs.inference.weights.cache import ModelCache


class Detector(Protocol):
    def detect(self, images: Sequence[RgbImage]) -> list[Detections]:
        """Return each image's objects above `profile.score_threshold`. Sizes may differ."""


def load_detector(cache: ModelCache, profile: Profile, runtime: RuntimeConfig) -> Detector:
    spec = get_detector_spec(profile)
    session = open_session(spec.graph, cache.fetch_file(spec), runtime)
    if profile.detector == "retinanet":
        return RetinaNetDetector(session, profile, runtime.batch_size)
    return DetrDetector(session, profile, runtime.batch_size)
