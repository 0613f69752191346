"""Classifiers, and the evaluation of a collection."""

from collections.abc import Iterable
from datetime import datetime
from typing import Self, cast

from pydantic import BaseModel, ConfigDict, Field

from videotovecs.algorithms.classification.dataset import Target
from videotovecs.algorithms.classification.estimators import Method
from videotovecs.api.schemas.status import Failure, StatusName, get_status_name
from videotovecs.db import models
from videotovecs.services.classification import evaluation


class TrainingRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    target: Target = "genre"
    method: Method = "auto"
    activate: bool = True


class LabelScores(BaseModel):
    name: str
    support: int
    precision: float | None
    recall: float | None
    average_precision: float | None


class Classifier(BaseModel):
    id: str
    status: StatusName
    error: Failure | None
    target: Target
    method: Method
    chosen_method: Method | None = Field(description="What `auto` chose.")
    active: bool
    automatic: bool = Field(description="Whether the service trained it without a request.")
    video_count: int | None
    metrics: dict[str, float | None] | None = Field(
        None, description="From videos that it was not trained on."
    )
    per_label: list[LabelScores] = []
    confusion: list[list[int]] | None = Field(
        None, description="True genres in rows, predicted in columns, in the order of `per_label`."
    )
    created_at: datetime

    @classmethod
    def from_row(cls, row: models.Classifier, collection: models.Collection) -> Self:
        report = row.report or {}
        return cls(
            id=row.id,
            status=get_status_name(row),
            error=Failure.from_row(row),
            target=cast(Target, row.target),
            method=cast(Method, row.method),
            chosen_method=cast(Method | None, row.chosen_method),
            active=collection.get_classifier_id(row.target) == row.id,
            automatic=row.automatic,
            video_count=row.video_count,
            metrics=report.get("metrics"),
            per_label=report.get("per_label", []),
            confusion=report.get("confusion"),
            created_at=row.created_at,
        )


class Classifiers(BaseModel):
    items: list[Classifier]

    @classmethod
    def from_rows(cls, rows: Iterable[models.Classifier], collection: models.Collection) -> Self:
        return cls(items=[Classifier.from_row(row, collection) for row in rows])


class Evaluation(BaseModel):
    videos: int = Field(description="The sampled videos, which all have your own genre.")
    queries: int
    precision_at_10: float | None = Field(
        description="The fraction of similar videos in the same genre. Null under 20 videos."
    )
    chance: float = Field(description="What random results would score.")
    zero_shot_accuracy: float
    nmi: float | None = Field(description="Of clusters against genres.")
    purity: float | None
    classifiers: list[Classifier] = Field(description="The latest of each method, and the active.")

    @classmethod
    def from_result(cls, result: evaluation.Evaluation, collection: models.Collection) -> Self:
        return cls(
            videos=result.video_count,
            queries=result.query_count,
            precision_at_10=result.precision_at_10,
            chance=result.chance,
            zero_shot_accuracy=result.zero_shot_accuracy,
            nmi=result.nmi,
            purity=result.purity,
            classifiers=Classifiers.from_rows(result.classifiers, collection).items,
        )
