"""Videos, pages of videos, and requests to add or reprocess them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from videotovecs.api.schemas.predictions import Category
from videotovecs.api.schemas.status import Failure, StatusName, get_status_name
from videotovecs.api.signed_urls import UrlSigner
from videotovecs.db import models
from videotovecs.services.classification import predictions
from videotovecs.services.videos import pagination
from videotovecs.services.videos.schemas import Priority, Text, UploadFields, Url


class Video(BaseModel):
    id: str = Field(examples=["v3f9a1c07d25be648"])
    external_id: str | None
    status: StatusName
    progress: float = Field(description="From 0 to 1.")
    error: Failure | None
    warnings: list[str]
    filename: str | None = Field(examples=["clip.mp4"])
    title: str | None
    genre: str | None = Field(description="The user's own, never a prediction.")
    labels: list[str] = Field(description="The user's own, never predictions.")
    metadata: dict[str, Any]
    sha256: str | None = Field(description="Null until a source has been read.")
    size_bytes: int
    source_url: str | None
    duration_s: float | None
    width: int | None = Field(description="As displayed.")
    height: int | None
    shot_count: int | None
    thumbnail_url: str | None
    file_url: str
    created_at: datetime
    updated_at: datetime

    @classmethod
    def from_row(cls, row: models.Video, url_signer: UrlSigner) -> Self:
        return cls(
            id=row.id,
            external_id=row.external_id,
            status=get_status_name(row),
            progress=row.progress,
            error=Failure.from_row(row),
            warnings=row.warnings,
            filename=row.filename,
            title=row.title,
            genre=row.genre,
            labels=row.labels,
            metadata=row.user_metadata,
            sha256=row.sha256,
            size_bytes=row.size_bytes,
            source_url=row.source_url,
            duration_s=row.duration_s,
            width=row.width,
            height=row.height,
            shot_count=row.shot_count,
            thumbnail_url=url_signer.build_thumbnail_url(row.id) if row.has_features else None,
            file_url=url_signer.build_file_url(row.id),
            created_at=row.created_at,
            updated_at=row.updated_at,
        )


class ListedVideo(Video):
    category: Category | None = Field(None, description="With include=category, once it is ready.")


class VideoPage(BaseModel):
    items: list[ListedVideo]
    next_cursor: str | None

    @classmethod
    def from_result(
        cls,
        page: pagination.VideoPage,
        categories_by_pk: Mapping[int, predictions.Category] | None,
        url_signer: UrlSigner,
    ) -> Self:
        """Without `categories_by_pk`, the `category` of each item stays unset."""
        items = [ListedVideo.from_row(row, url_signer) for row in page.videos]
        if categories_by_pk is not None:
            for item, row in zip(items, page.videos, strict=True):
                category = categories_by_pk.get(row.pk)
                item.category = Category.from_result(category) if category else None
        return cls(items=items, next_cursor=page.next_cursor)


class Registration(UploadFields):
    """A video to index in place."""

    source_url: Url = Field(examples=["s3://archive/2024/clip.mp4", "file:///mnt/nas/clip.mp4"])


class Reprocessing(BaseModel):
    model_config = ConfigDict(extra="forbid")

    priority: Priority = "normal"


class BulkReprocessing(Reprocessing):
    priority: Priority = "low"
    status: Literal["ready", "failed"] | None = Field(None, examples=["failed"])
    error_code: Text | None = Field(None, examples=["too_long"])


class Queued(BaseModel):
    queued: int
