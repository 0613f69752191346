"""Imports a CSV of labels for the files that `add` has sent.

The server stores only the filename of a video's first upload. So a row that refers to one of
these files is rewritten to use its video id before the CSV is sent.
"""

import csv
import io
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from videotovecs.cli.client import ApiClient, JsonObject
from videotovecs.cli.upload.result import UploadResult
from videotovecs.services.taxonomy.csv_parser import KEY_COLUMNS, MAX_REPORTED_ROWS, CsvRow, RowKey

PathSuffix = tuple[str, ...]
"""The last components of a path."""


def import_labels(
    client: ApiClient, rows: Sequence[CsvRow], results: Sequence[UploadResult]
) -> JsonObject:
    """Return the server's response. Its row numbers are those of the user's CSV."""
    video_ids_by_suffix = _index_video_ids(results)
    ids_by_folded_suffix: defaultdict[PathSuffix, set[str]] = defaultdict(set)
    for suffix, ids in video_ids_by_suffix.items():
        ids_by_folded_suffix[_fold_suffix(suffix)] |= ids
    max_depth = max(map(len, video_ids_by_suffix), default=1)
    value_columns = sorted({column for row in rows for column in row.values})
    cells_by_row_number = {1: [*KEY_COLUMNS, "labels", *value_columns]}
    ambiguous_rows = []
    for row in rows:
        video_ids = _match_video_ids(row, video_ids_by_suffix, ids_by_folded_suffix, max_depth)
        if len(video_ids) > 1:
            reason = f"{len(video_ids)} of the files have this name. Give its directory too."
            ambiguous_rows.append({"row": row.number, "reason": reason})
        else:
            key = RowKey("id", min(video_ids)) if video_ids else row.key
            cells_by_row_number[row.number] = _build_cells(row, key, value_columns)
    response = client.request_json(
        "POST",
        "/labels",
        content=_encode_csv(cells_by_row_number),
        headers={"Content-Type": "text/csv"},
    )
    unmatched_rows = sorted(response["unmatched"] + ambiguous_rows, key=lambda item: item["row"])
    return response | {
        "unmatched": unmatched_rows[:MAX_REPORTED_ROWS],
        "unmatched_count": response["unmatched_count"] + len(ambiguous_rows),
    }


def _index_video_ids(results: Sequence[UploadResult]) -> dict[PathSuffix, set[str]]:
    video_ids_by_suffix: defaultdict[PathSuffix, set[str]] = defaultdict(set)
    for result in results:
        if result.video is not None:
            for suffix in _list_path_suffixes(result.file.location):
                video_ids_by_suffix[suffix].add(result.video["id"])
    return video_ids_by_suffix


def _match_video_ids(
    row: CsvRow,
    video_ids_by_suffix: dict[PathSuffix, set[str]],
    ids_by_folded_suffix: dict[PathSuffix, set[str]],
    max_depth: int,
) -> set[str]:
    """Return the ids of the videos whose paths share the longest suffix with the row's path."""
    if row.key is None or row.key.column != "file":
        return set()
    for suffix in _list_path_suffixes(row.key.value, max_depth):
        if ids := video_ids_by_suffix.get(suffix) or ids_by_folded_suffix.get(_fold_suffix(suffix)):
            return ids
    return set()


def _fold_suffix(suffix: PathSuffix) -> PathSuffix:
    return tuple(component.casefold() for component in suffix)


def _list_path_suffixes(path: str, max_depth: int | None = None) -> list[PathSuffix]:
    """Return the suffixes of at most `max_depth` components, the longest first."""
    components = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    components = components[-max_depth:] if max_depth else components
    return [tuple(components[start:]) for start in range(len(components))]


def _build_cells(row: CsvRow, key: RowKey | None, value_columns: list[str]) -> list[str]:
    key_cells = [key.value if key and key.column == column else "" for column in KEY_COLUMNS]
    extra_cells = ["..."] if row.has_extra_cells else []  # The server reports such a row.
    value_cells = [row.values.get(column, "") for column in value_columns]
    return [*key_cells, "|".join(row.labels), *value_cells, *extra_cells]


def _encode_csv(cells_by_row_number: dict[int, list[str]]) -> bytes:
    """Write an empty line for each absent row number, so that every row keeps its number."""
    buffer = io.StringIO()
    row_numbers = range(1, max(cells_by_row_number) + 1)
    csv.writer(buffer).writerows(cells_by_row_number.get(number, []) for number in row_numbers)
    return buffer.getvalue().encode()
