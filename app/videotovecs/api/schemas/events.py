"""The change feed."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self, cast

from pydantic import BaseModel, Field

from videotovecs.db import models
from videotovecs.services.events import EventType


class Event(BaseModel):
    type: EventType
    video_id: str | None
    external_id: str | None
    at: datetime

    @classmethod
    def from_row(cls, row: models.Event) -> Self:
        event_type = cast(EventType, row.type)
        return cls(type=event_type, video_id=row.video_id, external_id=row.external_id, at=row.at)


class Events(BaseModel):
    items: list[Event]
    next_cursor: str = Field(description="Store it once the items are handled. Never null.")

    @classmethod
    def from_rows(cls, rows: Sequence[models.Event], cursor: int) -> Self:
        next_cursor = rows[-1].position if rows else cursor
        return cls(items=[Event.from_row(row) for row in rows], next_cursor=str(next_cursor))
