"""A video's predicted genre and labels, and its cluster."""

from typing import Literal, Self

from pydantic import BaseModel, Field

from videotovecs.db.repositories.clusters import ClusterAssignment
from videotovecs.services.classification import predictions


class Score(BaseModel):
    name: str
    score: float


class Place(BaseModel):
    """The cluster to which a video is assigned."""

    id: str
    name: str
    distance: float = Field(description="To the cluster's medoid.")

    @classmethod
    def from_result(cls, assignment: ClusterAssignment) -> Self:
        return cls(id=assignment.id, name=assignment.name, distance=assignment.distance)


class Category(BaseModel):
    """Predictions. The user's own genre and labels are on the video."""

    genre: str = Field(examples=["sports"])
    confidence: float
    genres: list[Score]
    labels: list[Score]
    source: Literal["zero_shot", "trained"]
    classifier_id: str | None
    cluster: Place | None = Field(description="Null while the library has under 10 videos.")

    @classmethod
    def from_result(cls, category: predictions.Category) -> Self:
        prediction = category.prediction
        top_genre = prediction.genres[0]
        return cls(
            genre=top_genre.name,
            confidence=top_genre.score,
            genres=[Score(name=genre.name, score=genre.score) for genre in prediction.genres],
            labels=[Score(name=label.name, score=label.score) for label in prediction.labels],
            source="trained" if prediction.classifier_id else "zero_shot",
            classifier_id=prediction.classifier_id,
            cluster=Place.from_result(category.cluster) if category.cluster else None,
        )
