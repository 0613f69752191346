"""Finding the videos that the rows of a CSV name."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from videotovecs.db.repositories.videos import LookupField
from videotovecs.names import sanitize_filename
from videotovecs.services.context import AppContext
from videotovecs.services.taxonomy.csv_parser import CsvRow, RowKey

_FIELDS_BY_COLUMN: dict[str, LookupField] = {
    "id": "id",
    "external_id": "external_id",
    "file": "filename",
}


class RowMatcher:
    def __init__(self, context: AppContext) -> None:
        self._context = context

    def find_videos(self, rows: Sequence[CsvRow]) -> list[list[int]]:
        """Return the matching videos' keys for each row. An exact file name takes precedence."""
        keys, pks_by_key = [_normalize_key(row) for row in rows], {}
        with self._context.read() as uow:
            for column, lookup_field in _FIELDS_BY_COLUMN.items():
                if values := list({key.value for key in keys if key.column == column}):
                    for value, pks in uow.videos.find_pks_by_values(lookup_field, values).items():
                        pks_by_key[RowKey(column, value)] = pks
        for key in set(keys) - pks_by_key.keys():
            if key.column == "file":
                pks_by_key[key] = self._pks_by_folded_filename.get(key.value.casefold(), [])
        return [pks_by_key.get(key, []) for key in keys]

    @cached_property
    def _pks_by_folded_filename(self) -> dict[str, list[int]]:
        """Folded here, since a database without a locale changes the case of ASCII only."""
        pks_by_filename = defaultdict(list)
        with self._context.read() as uow:
            for pk, filename in uow.videos.get_filenames().items():
                pks_by_filename[filename.casefold()].append(pk)
        return pks_by_filename


def _normalize_key(row: CsvRow) -> RowKey:
    key = row.key or RowKey("id", "")
    return RowKey(key.column, sanitize_filename(key.value) or "") if key.column == "file" else key
