"""Parsing a CSV of video fields, in the forms in which spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from videotovecs.exceptions import InvalidInputError

KEY_COLUMNS = ("id", "external_id", "file")
MAX_REPORTED_ROWS = 1000
"""The maximum number of unused rows that an import lists."""
_COLUMNS_BY_HEADER = {name: name for name in (*KEY_COLUMNS, "genre", "labels", "title")} | {
    "video_id": "id",
    "filename": "file",
    "file_name": "file",
    "tags": "labels",
    "label": "labels",
}
_FALLBACK_HEADERS = {"genre": ("genres", "category", "categories"), "labels": ("tag", "keywords")}
"""The first of these headers is used only if the CSV has no other for the column."""
METADATA_PREFIX = "metadata."
_VIDEO_ID = r"v[0-9a-f]{16}"
_VIDEO_NAME = re.compile(rf"{_VIDEO_ID}|.+\.[a-zA-Z0-9]{{2,4}}")
"""A video id, or a file name with a suffix."""
_DELIMITERS = ",;\t|"
_MAX_HEADER_ROW = 50
"""Titles and notes may precede the header."""
_END_MARKER = "\0"


class RowKey(NamedTuple):
    column: str
    value: str


@dataclass(frozen=True)
class CsvRow:
    number: int
    """As a spreadsheet shows it, from 1."""
    key: RowKey | None
    """The first of `KEY_COLUMNS` that has a value."""
    labels: list[str]
    values: dict[str, str]
    """The cells that are not blank, under `genre`, `title` and `metadata.KEY`."""
    has_extra_cells: bool
    """It has more cells than the header, as when commas were not quoted."""


class _Header(NamedTuple):
    delimiter: str
    row_number: int
    cells: list[str]
    columns: list[str | None]


class ParsedCsv(NamedTuple):
    ignored_columns: list[str]
    rows: Iterator[CsvRow]
    """Iterating raises InvalidInputError at a row that cannot be parsed."""


def parse_csv(body: bytes) -> ParsedCsv:
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InvalidInputError(
            "unreadable_encoding",
            'The file is not UTF-8 text. In Excel, use Save As and choose "CSV UTF-8"; in '
            'LibreOffice, choose "Text CSV" and the character set UTF-8.',
        )
    if text and not re.search(r"[\r\n]", text.removesuffix("\n").removesuffix("\r")):
        raise InvalidInputError("invalid_csv", "The CSV is a single line.")
    header = _find_header(text)
    for name, count in Counter(header.columns).items():
        if name and count > 1:
            detail = f"Row {header.row_number} has two columns for {name}. Keep one."
            raise InvalidInputError("invalid_csv", detail)
    pairs = zip(header.cells, header.columns, strict=True)
    ignored_columns = [cell for cell, column in pairs if cell and column is None]
    return ParsedCsv(ignored_columns[:MAX_REPORTED_ROWS], _iterate_rows(text, header))


def _iterate_records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    # The reader's strict mode would also reject a space after a closing quote. So an unclosed
    # quote is detected by an end marker, which it absorbs into its cell.
    lines = io.StringIO(f"{text}\n{_END_MARKER}", newline="")
    number = 0
    with suppress(csv.Error):
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            if cells == [_END_MARKER]:
                return
            if cells and cells[-1].endswith(_END_MARKER):
                break
            number += 1
            yield number, [cell.strip().strip("\u200b\ufeff") for cell in cells]
    detail = f"Row {number + 1} cannot be parsed. Check that its quotation marks are closed."
    raise InvalidInputError("invalid_csv", detail)


def _parse_header(cells: list[str]) -> list[str | None]:
    """Return each cell's column name, or None if it is ignored."""
    normalized = [re.sub(r"[\s_-]+", "_", cell.casefold()) for cell in cells]
    columns = [_COLUMNS_BY_HEADER.get(name) for name in normalized]
    for column, synonyms in _FALLBACK_HEADERS.items():
        if column not in columns and (
            name := next(filter(normalized.__contains__, synonyms), None)
        ):
            columns[normalized.index(name)] = column
    for index, cell in enumerate(cells):
        prefix, _, key = cell.partition(".")
        if f"{prefix.strip().casefold()}." == METADATA_PREFIX and key.strip():
            columns[index] = METADATA_PREFIX + key.strip()
    return columns


def _find_header(text: str) -> _Header:
    for delimiter in _DELIMITERS:
        with suppress(InvalidInputError):  # Under the wrong delimiter, quotes appear unclosed.
            for number, cells in islice(_iterate_records(text, delimiter), _MAX_HEADER_ROW):
                columns = _parse_header(cells)
                names = set(filter(None, columns))
                if names & set(KEY_COLUMNS) and names - set(KEY_COLUMNS):
                    return _Header(delimiter, number, cells, columns)
    raise InvalidInputError(
        "invalid_csv",
        "No header row was found. It needs a column named id, external_id or file, "
        "and one named genre, labels, title or metadata.KEY.",
    )


def _iterate_rows(text: str, header: _Header) -> Iterator[CsvRow]:
    folded_header = [cell.casefold() for cell in header.cells]
    for number, cells in _iterate_records(text, header.delimiter):
        # Concatenated files repeat the header.
        is_header = [cell.casefold() for cell in cells] == folded_header
        if number > header.row_number and any(cells) and not is_header:
            _check_no_absorbed_rows(number, header, cells)
            _check_single_genre(number, header, cells)
            yield _parse_row(number, header.columns, cells)


def _check_single_genre(number: int, header: _Header, cells: list[str]) -> None:
    """Under a plural header, a separator means a list. Under `genre`, it is part of the name."""
    for column, name, cell in zip(header.columns, header.cells, cells, strict=False):
        if column == "genre" and name.casefold().endswith("s") and re.search(r"[|,;\n]", cell):
            raise InvalidInputError(
                "invalid_csv",
                f"Row {number} lists several values under {name!r}, and a video has one genre. "
                "Keep one, or rename the column to labels.",
            )


def _check_no_absorbed_rows(number: int, header: _Header, cells: list[str]) -> None:
    """A stray quotation mark absorbs the rows up to the next one. Raise if a line names a video."""
    for line in header.delimiter.join(cells).splitlines()[1:]:
        line_cells = [cell.strip() for cell in line.split(header.delimiter)]
        is_complete = len(line_cells) == len(header.columns)
        for column, cell in zip(header.columns, line_cells, strict=False):
            is_key = column in KEY_COLUMNS and len(line_cells) > 1
            if is_key and (_VIDEO_NAME.fullmatch(cell) or (is_complete and len(cell.split()) == 1)):
                raise InvalidInputError(
                    "invalid_csv",
                    f"Row {number} has a quoted cell that includes the row for {cell[:100]!r}. "
                    "Remove or close its stray quotation mark.",
                )


def _parse_row(number: int, columns: list[str | None], cells: list[str]) -> CsvRow:
    values = {name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}
    keys = [RowKey(name, values[name]) for name in KEY_COLUMNS if name in values]
    if len(keys) > 1 and keys[0].column == "id" and not re.fullmatch(_VIDEO_ID, keys[0].value):
        del keys[0]  # The user's own row numbers.
    labels = [name.strip() for name in re.split(r"[|,;\n]", values.get("labels", ""))]
    return CsvRow(
        number=number,
        key=keys[0] if keys else None,
        labels=list(filter(None, labels)),
        values={
            name: cell for name, cell in values.items() if name not in (*KEY_COLUMNS, "labels")
        },
        has_extra_cells=any(cells[len(columns) :]),
    )
