"""`videotovecs add`."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from videotovecs.cli.options import CLIENT_PANEL, DEFAULT_URL, JsonOption, UrlOption

commands = typer.Typer()


@commands.command("add", rich_help_panel=CLIENT_PANEL)
def add_videos(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files and directories.")],
    labels: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A CSV: file, and genre, labels or title."),
    ] = None,
    genre_from_directory: Annotated[
        bool,
        typer.Option("--genre-from-folder", help="Each video's genre is its directory's name."),
    ] = False,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Skip matching files and directories. Repeatable."),
    ] = None,
    metadata: Annotated[
        str | None, typer.Option(metavar="JSON", help="Keys to set in each video's metadata.")
    ] = None,
    external_id_root: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Each video's external_id is its path under this one."),
    ] = None,
    in_place: Annotated[
        bool,
        typer.Option("--in-place", help="Index paths or s3:// URLs where they are, with no copy."),
    ] = False,
    priority: Annotated[
        Literal["normal", "low"], typer.Option(help="Low lets other uploads go first.")
    ] = "normal",
    jobs: Annotated[int, typer.Option(min=1, max=64, help="The number of concurrent uploads.")] = 4,
    wait: Annotated[bool, typer.Option(help="Wait until the videos are indexed.")] = True,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count files and bytes.")] = False,
    url: UrlOption = DEFAULT_URL,
    as_json: JsonOption = False,
) -> None:
    """Add videos. Running it again skips those that the library has."""
    from videotovecs.cli.client import open_client
    from videotovecs.cli.formatters import print_result
    from videotovecs.cli.upload import summary
    from videotovecs.cli.upload.file_discovery import discover_files
    from videotovecs.cli.upload.uploader import UploadOptions
    from videotovecs.cli.upload.workflow import add_files

    options = UploadOptions(
        in_place, genre_from_directory, priority, jobs, _parse_metadata(metadata), external_id_root
    )
    with open_client(url) as client:
        discovery = discover_files(paths, in_place=in_place, exclude_patterns=exclude or ())
        summary.print_skipped_paths(discovery.skipped_paths)
        for file in discovery.files.values():  # An error must precede the first upload.
            options.build_external_id(file)
        if dry_run:
            print_result(summary.build_plan(discovery), summary.print_plan, as_json)
        elif not add_files(client, discovery, options, labels, wait=wait, as_json=as_json):
            raise typer.Exit(1)


def _parse_metadata(text: str | None) -> dict[str, Any] | None:
    if text is None:
        return None
    with suppress(ValueError):
        if isinstance(metadata := json.loads(text), dict):
            return metadata
    message = 'It must be a JSON object, such as {"channel": "news"}.'
    raise typer.BadParameter(message, param_hint="--metadata")
