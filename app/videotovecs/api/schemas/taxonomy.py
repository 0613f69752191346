"""The genre list, and the report of a label import."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from videotovecs.db import models
from videotovecs.services.taxonomy.csv_parser import MAX_REPORTED_ROWS
from videotovecs.services.taxonomy.label_import import LabelImportResult
from videotovecs.services.videos.schemas import Name, Text


class Genre(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name = Field(examples=["cooking"])
    description: Text | None = Field(None, description="What its videos show, in a few words.")


class Genres(BaseModel):
    items: list[Genre] = Field(min_length=1)

    @classmethod
    def from_rows(cls, rows: Iterable[models.Genre]) -> Self:
        return cls(items=[Genre(name=row.name, description=row.description) for row in rows])


class UnmatchedRow(BaseModel):
    row: int = Field(description="As a spreadsheet numbers it.")
    reason: str


class LabelImport(BaseModel):
    updated: int = Field(description="Videos to which the CSV gives a value.")
    unmatched: list[UnmatchedRow] = Field(
        description=f"The first {MAX_REPORTED_ROWS} rows that were not used."
    )
    unmatched_count: int = Field(description="The number of all rows that were not used.")
    ignored_columns: list[str] = Field(description="The headers of the columns that were not used.")
    created_genres: list[str] = Field(description="The genres that join the genre list.")

    @classmethod
    def from_result(cls, result: LabelImportResult) -> Self:
        rows = [UnmatchedRow(row=row.number, reason=row.reason) for row in result.unmatched_rows]
        return cls(
            updated=result.updated_count,
            unmatched=rows,
            unmatched_count=result.unmatched_count,
            ignored_columns=result.ignored_columns,
            created_genres=result.created_genres,
        )
