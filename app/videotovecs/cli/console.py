"""Terminal output. Text from users and servers is never interpreted as markup or escape codes."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table

stdout_console = Console(markup=False, emoji=False, highlight=False)
stderr_console = Console(markup=False, emoji=False, highlight=False, stderr=True)

_UNPRINTABLE_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Control characters, line separators, bidirectional overrides and surrogate-escaped bytes."""


def print_line(line: str) -> None:
    stdout_console.print(_escape_unprintable(line), soft_wrap=True)


def print_diagnostic(line: str) -> None:
    """Print to stderr, so that the output of `--json` stays valid."""
    stderr_console.print(_escape_unprintable(line), soft_wrap=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold", no_wrap=column == "Id")
    for row in rows:
        table.add_row(*map(_format_cell, row))
    stdout_console.print(table)


def _format_cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else _escape_unprintable(str(value))


def _escape_unprintable(text: str) -> str:
    return _UNPRINTABLE_PATTERN.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
