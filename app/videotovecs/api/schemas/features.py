"""A video's shots, keyframes, detected objects and feature vectors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from videotovecs.algorithms.dffm import BV, COCO_CLASSES, CONVPV, OV, SV
from videotovecs.api.signed_urls import UrlSigner
from videotovecs.services.videos import features


class DetectedObject(BaseModel):
    label: str = Field(examples=["dog"])
    score: float
    box: list[float] = Field(description="x0, y0, x1, y1, from 0 to 1, on the displayed frame.")


class Keyframe(BaseModel):
    time_s: float
    image_url: str
    objects: list[DetectedObject]

    @classmethod
    def from_result(cls, keyframe: features.Keyframe, video_id: str, url_signer: UrlSigner) -> Self:
        return cls(
            time_s=keyframe.time_s,
            image_url=url_signer.build_keyframe_url(video_id, keyframe.index),
            objects=[
                DetectedObject(label=detection.label, score=detection.score, box=detection.box)
                for detection in keyframe.objects
            ],
        )


class Shot(BaseModel):
    start_s: float
    end_s: float
    keyframes: list[Keyframe]

    @classmethod
    def from_result(cls, shot: features.Shot, video_id: str, url_signer: UrlSigner) -> Self:
        keyframes = [
            Keyframe.from_result(keyframe, video_id, url_signer) for keyframe in shot.keyframes
        ]
        return cls(start_s=shot.start_s, end_s=shot.end_s, keyframes=keyframes)


class Shots(BaseModel):
    items: list[Shot]

    @classmethod
    def from_result(
        cls, shots: Sequence[features.Shot], video_id: str, url_signer: UrlSigner
    ) -> Self:
        return cls(items=[Shot.from_result(shot, video_id, url_signer) for shot in shots])


class KeyframeVectors(BaseModel):
    time_s: float
    ov: list[int] = Field(description="80 counts of objects, in the order of `classes`.")
    sv: list[float] = Field(description="80 sums of their scores.")
    bv: list[int] = Field(description="80 times 1 or 0: whether there are any.")
    convpv: list[float] = Field(description="128 numbers: the mean over the objects' crops.")
    scene: list[float] = Field(description="768 numbers, centered and of unit length.")


def build_feature_columns(vectors: features.KeyframeVectors) -> dict[str, NDArray[Any]]:
    """Return each field of `KeyframeVectors` as an array with one row for each keyframe."""
    return {
        "time_s": np.array(vectors.times_s),
        "ov": vectors.dffm[:, OV],
        "sv": vectors.dffm[:, SV],
        "bv": vectors.dffm[:, BV],
        "convpv": vectors.dffm[:, CONVPV],
        "scene": vectors.scene,
    }


class Features(BaseModel):
    profile: str
    classes: list[str]
    keyframes: list[KeyframeVectors]

    @classmethod
    def from_result(cls, vectors: features.KeyframeVectors) -> Self:
        columns = build_feature_columns(vectors)
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        keyframes = [KeyframeVectors(**dict(zip(columns, row, strict=True))) for row in rows]
        return cls(profile=vectors.profile_id, classes=list(COCO_CLASSES), keyframes=keyframes)
