"""A profile identifies the models and parameters that make two videos' features comparable."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Literal

DetectorName = Literal["detr", "retinanet"]

_CONSTANT_ID_FIELDS = {"keyframe_rule": 1}
"""Part of the hashed JSON of every stored profile id, so changing it invalidates all of them."""
_ID_DIGEST_LENGTH = 10
"""Hexadecimal digits of the SHA-256 in a profile id."""


@dataclass(frozen=True)
class Profile:
    """The field names are stored with each collection, and hashed into `id`."""

    detector: DetectorName
    detector_revision: str
    """A model hub revision, or a prefix of the checkpoint's SHA-256."""
    detector_size: int
    """The short side of the detector's input, in pixels."""
    score_threshold: float
    """Detections with this score or less are discarded."""
    convpool_revision: str
    crop_size: int
    """The side of ConvPool's square input, in pixels."""
    scene_revision: str
    """The revision of the image and text encoder."""

    @cached_property
    def id(self) -> str:
        serialized = json.dumps(asdict(self) | _CONSTANT_ID_FIELDS, sort_keys=True)
        digest = hashlib.sha256(serialized.encode()).hexdigest()
        return f"{self.detector}-{digest[:_ID_DIGEST_LENGTH]}"
