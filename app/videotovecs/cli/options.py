"""The options and help panels that several command modules share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
DEFAULT_URL = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"
MAX_PAGE_SIZE = 200
"""The largest `limit` that the API accepts."""
CLIENT_PANEL = "Use a library"

UrlOption = Annotated[
    str,
    typer.Option(envvar="VIDEOTOVECS_URL", help="The server. Its key is VIDEOTOVECS_API_KEY."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DataDirOption = Annotated[
    Path | None,
    typer.Option(help="The library's directory.", envvar="VIDEOTOVECS_DATA_DIR", file_okay=False),
]
