"""Setting the fields of many videos from a CSV. A dry run gives the same report as a real one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from pydantic import ValidationError

from videotovecs.exceptions import DomainError, InvalidInputError
from videotovecs.names import fold_name, normalize_name
from videotovecs.services.context import AppContext
from videotovecs.services.events import record_event
from videotovecs.services.taxonomy.csv_parser import (
    MAX_REPORTED_ROWS,
    METADATA_PREFIX,
    CsvRow,
    parse_csv,
)
from videotovecs.services.taxonomy.row_matching import RowMatcher
from videotovecs.services.videos.editing import apply_merge_patch, open_editor
from videotovecs.services.videos.schemas import Edit, check_label_count, check_metadata_size
from videotovecs.services.videos.service import WRITE_BATCH_SIZE
from videotovecs.settings import Settings

_MAX_ROW_NUMBERS_IN_REASON = 10
_MAX_VALUE_LENGTH_IN_REASON = 200
_LOOKUP_BATCH_SIZE = 10_000


class UnmatchedRow(NamedTuple):
    number: int
    reason: str


@dataclass(frozen=True)
class LabelImportResult:
    updated_count: int
    unmatched_rows: list[UnmatchedRow]
    """The first `MAX_REPORTED_ROWS` rows that were not used."""
    unmatched_count: int
    ignored_columns: list[str]
    created_genres: list[str]


@dataclass(slots=True)
class _MergedRows:
    """The combined values of all rows that match one video. A blank cell adds nothing."""

    row_count: int = 0
    row_numbers: list[int] = field(default_factory=list)
    """The first `MAX_REPORTED_ROWS`."""
    values: dict[str, str] = field(default_factory=dict)
    conflicting_column: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    """The first spelling of each label, by `fold_name`."""

    def add_row(self, row: CsvRow) -> None:
        self.row_count += 1
        if self.row_count <= MAX_REPORTED_ROWS:
            self.row_numbers.append(row.number)
        for column, value in row.values.items():
            normalize = fold_name if column == "genre" else str
            if normalize(self.values.setdefault(column, value)) != normalize(value):
                self.conflicting_column = column
        for name in row.labels:
            self.labels.setdefault(fold_name(name), name)

    def describe_conflict(self, max_labels: int) -> str | None:
        numbers = ", ".join(map(str, self.row_numbers[:_MAX_ROW_NUMBERS_IN_REASON]))
        if self.row_count > _MAX_ROW_NUMBERS_IN_REASON:
            numbers += f" and {self.row_count - _MAX_ROW_NUMBERS_IN_REASON} more"
        if column := self.conflicting_column:
            values = "genres" if column == "genre" else f"values for {_truncate_value(column)}"
            return f"Rows {numbers} give one video different {values}. Keep one."
        if len(self.labels) > max_labels:
            return (
                f"Rows {numbers} give one video {len(self.labels)} labels, "
                f"and the limit is {max_labels} (VIDEOTOVECS_MAX_LABELS)."
            )
        return None


@dataclass
class _ImportPlan:
    rows_by_video: dict[int, _MergedRows] = field(default_factory=lambda: defaultdict(_MergedRows))
    unmatched_rows: list[UnmatchedRow] = field(default_factory=list)
    unmatched_count: int = 0

    def reject_row(self, number: int, reason: str) -> None:
        self.unmatched_count += 1
        if self.unmatched_count <= MAX_REPORTED_ROWS:
            self.unmatched_rows.append(UnmatchedRow(number, reason))

    def reject_video(self, video_pk: int, reason: str) -> None:
        merged = self.rows_by_video.pop(video_pk)
        self.unmatched_count += merged.row_count
        self.unmatched_rows += [UnmatchedRow(number, reason) for number in merged.row_numbers]


def import_labels(context: AppContext, body: bytes, *, dry_run: bool) -> LabelImportResult:
    parsed, plan, matcher = parse_csv(body), _ImportPlan(), RowMatcher(context)
    while batch := list(islice(parsed.rows, _LOOKUP_BATCH_SIZE)):
        for row, pks in zip(batch, matcher.find_videos(batch), strict=True):
            if reason := _describe_row_error(context.settings, row, pks):
                plan.reject_row(row.number, reason)
            elif row.values or row.labels:
                plan.rows_by_video[pks[0]].add_row(row)
    for pk, merged in list(plan.rows_by_video.items()):
        if reason := merged.describe_conflict(context.settings.max_labels):
            plan.reject_video(pk, reason)
    _reject_oversized_metadata(context, plan)
    created_genres = _list_new_genres(context, plan.rows_by_video.values())
    if not dry_run:
        _apply_edits(context, plan.rows_by_video)
    return LabelImportResult(
        updated_count=len(plan.rows_by_video),
        unmatched_rows=sorted(plan.unmatched_rows)[:MAX_REPORTED_ROWS],
        unmatched_count=plan.unmatched_count,
        ignored_columns=parsed.ignored_columns,
        created_genres=created_genres,
    )


def _describe_row_error(settings: Settings, row: CsvRow, video_pks: list[int]) -> str | None:
    if row.has_extra_cells:
        return "It has more cells than the header. Separate labels with |, or quote the cell."
    if row.key is None:
        return "It names no video: its id, external_id or file is blank."
    column, value = row.key.column, _truncate_value(row.key.value)
    if not video_pks:
        return f"No video has the {column} {value!r}."
    if len(video_pks) > 1:
        return f"{len(video_pks)} videos have the {column} {value!r}. Use id or external_id."
    try:
        check_label_count(settings, _build_edit(row.values, row.labels).labels)
    except ValidationError as error:
        first_error = error.errors()[0]
        return f"Its {first_error['loc'][0]} cannot be used: {first_error['msg']}."
    except DomainError as error:
        return error.detail
    return None


def _truncate_value(value: str) -> str:
    is_long = len(value) > _MAX_VALUE_LENGTH_IN_REASON
    return f"{value[:_MAX_VALUE_LENGTH_IN_REASON]}..." if is_long else value


def _extract_metadata(values: dict[str, str]) -> dict[str, str]:
    columns = (column for column in values if column.startswith(METADATA_PREFIX))
    return {column.removeprefix(METADATA_PREFIX): values[column] for column in columns}


def _build_edit(values: dict[str, str], labels: Iterable[str]) -> Edit:
    fields = {
        "genre": values.get("genre"),
        "title": values.get("title"),
        "labels": list(labels),
        "metadata": _extract_metadata(values),
    }
    return Edit.model_validate({name: value for name, value in fields.items() if value})


def _reject_oversized_metadata(context: AppContext, plan: _ImportPlan) -> None:
    pks = [pk for pk, merged in plan.rows_by_video.items() if _extract_metadata(merged.values)]
    for start in range(0, len(pks), WRITE_BATCH_SIZE):
        with context.read() as uow:
            videos = uow.videos.get_by_pks(pks[start : start + WRITE_BATCH_SIZE])
        for pk, video in videos.items():
            patch = _extract_metadata(plan.rows_by_video[pk].values)
            try:
                check_metadata_size(context.settings, apply_merge_patch(video.user_metadata, patch))
            except DomainError as error:
                plan.reject_video(pk, error.detail)


def _list_new_genres(context: AppContext, merged_rows: Iterable[_MergedRows]) -> list[str]:
    """Return the genres that would join the list, or raise if they exceed its limit."""
    with context.read() as uow:
        keys = {genre.key for genre in uow.taxonomy.list_genres()}
    new_names = []
    for merged in merged_rows:
        genre = merged.values.get("genre")
        if genre is None or fold_name(genre) in keys:
            continue
        if len(keys) >= context.settings.max_genres:
            raise InvalidInputError(
                "too_many_genres",
                f"Row {merged.row_numbers[0]} adds the genre {genre!r}, which exceeds the limit "
                f"of {context.settings.max_genres} (VIDEOTOVECS_MAX_GENRES). Nothing was changed.",
            )
        keys.add(fold_name(genre))
        new_names.append(normalize_name(genre))
    return new_names


def _apply_edits(context: AppContext, rows_by_video: dict[int, _MergedRows]) -> None:
    items = iter(rows_by_video.items())
    while batch := list(islice(items, WRITE_BATCH_SIZE)):
        edits = {pk: _build_edit(merged.values, merged.labels.values()) for pk, merged in batch}
        with open_editor(context, list(edits.values())) as editor:
            for video in editor.uow.videos.lock_by_pks(edits):
                if editor.apply_edit(video, edits[video.pk], merge_metadata=True):
                    record_event(editor.uow, "video.updated", video)
