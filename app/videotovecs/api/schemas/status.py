"""The status and the error of a video, a classifier or a clustering."""

from typing import Literal, Self, cast

from pydantic import BaseModel, Field

from videotovecs.db import models

StatusName = Literal["queued", "processing", "ready", "failed"]


def get_status_name(row: models.Video | models.LearningRun) -> StatusName:
    return cast(StatusName, row.status.value)  # Only an optional stage can be skipped.


class Failure(BaseModel):
    code: str = Field(examples=["corrupt_video"])
    detail: str

    @classmethod
    def from_row(cls, row: models.Video | models.LearningRun) -> Self | None:
        return cls(code=row.error_code, detail=row.error_detail or "") if row.error_code else None
