"""The commands that maintain an installation: `doctor`, `heartbeat`, `backup` and `restore`."""

import logging
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from videotovecs.cli.command_settings import load_settings
from videotovecs.cli.options import DataDirOption, JsonOption
from videotovecs.exceptions import SetupError
from videotovecs.formatting import format_count

if TYPE_CHECKING:
    from videotovecs.services.backup.archive import Manifest

commands = typer.Typer()

_PANEL = "Maintain the service"


@commands.command("doctor", rich_help_panel=_PANEL)
def check_installation(data_dir: DataDirOption = None, as_json: JsonOption = False) -> None:
    """Check the database, broker, storage, models and device, and say how to fix what fails."""
    from videotovecs.cli.console import print_json, print_line
    from videotovecs.cli.doctor import Doctor
    from videotovecs.cli.server_discovery import discover_server_urls

    with load_settings(data_dir) as settings:
        logging.disable(logging.INFO)  # The results contain the same information.
        results = list(Doctor(discover_server_urls(settings)).run_checks())
    if as_json:
        print_json({"items": list(map(asdict, results))})
    else:
        for result in results:
            print_line(f"{'ok' if result.ok else 'FAILED':<8}{result.name:<10}{result.detail}")
    raise typer.Exit(0 if all(result.ok for result in results) else 1)


@commands.command("heartbeat", rich_help_panel=_PANEL)
def check_heartbeat() -> None:
    """Succeed if a worker on this machine is sending heartbeats: a container's health check."""
    from videotovecs.cli.server_discovery import discover_server_urls
    from videotovecs.db.session import Database
    from videotovecs.services.health import has_local_worker

    with (
        load_settings() as settings,
        closing(Database.from_settings(discover_server_urls(settings))) as database,
    ):
        is_alive = has_local_worker(database)
    print(f"{'A' if is_alive else 'No indexing'} worker on this machine is sending heartbeats.")
    raise typer.Exit(0 if is_alive else 1)


@commands.command("backup", rich_help_panel=_PANEL)
def back_up_library(
    file: Annotated[
        Path, typer.Argument(dir_okay=False, help="Replaced only once the backup is complete.")
    ],
    originals: Annotated[bool, typer.Option(help="Include the uploaded videos.")] = True,
    data_dir: DataDirOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the whole library to one file. The service may be running or stopped."""
    from videotovecs.cli.server_discovery import discover_server_urls, ensure_database
    from videotovecs.services.backup.create import create_backup
    from videotovecs.standalone.data_directory import POSTGRES_DIRECTORY_NAME

    with load_settings(data_dir) as configured_settings:
        settings = discover_server_urls(configured_settings)
        cluster_directory = settings.data_dir / POSTGRES_DIRECTORY_NAME
        if settings.database_url is None and not cluster_directory.exists():
            raise SetupError(f"There is no library in {settings.data_dir}. Check --data-dir.")
        with ensure_database(settings) as server_settings:
            manifest = create_backup(server_settings, file, include_originals=originals)
    _print_manifest(f"Wrote {file}", manifest, as_json)


@commands.command("restore", rich_help_panel=_PANEL)
def restore_library(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From `backup`.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the existing library.")
    ] = False,
    data_dir: DataDirOption = None,
    as_json: JsonOption = False,
) -> None:
    """Create a library from a backup. The service must be stopped."""
    from videotovecs.cli.server_discovery import ensure_database
    from videotovecs.services.backup.archive import open_archive
    from videotovecs.services.backup.restore import restore_backup

    with (
        load_settings(data_dir) as settings,
        open_archive(file) as archive,
        ensure_database(settings) as server_settings,
    ):
        restore_backup(server_settings, archive, overwrite=overwrite)
    _print_manifest(f"Restored {file}", archive.manifest, as_json)


def _print_manifest(prefix: str, manifest: "Manifest", as_json: bool) -> None:
    from videotovecs.cli.console import print_diagnostic, print_json, print_line

    if manifest.missing:
        missing_keys = ", ".join(manifest.missing)
        print_diagnostic(f"Not in the backup, since storage had lost them: {missing_keys}.")
    if as_json:
        print_json(manifest.model_dump(mode="json", exclude={"tables"}))
    else:
        suffix = "" if manifest.originals else ", without their original files"
        print_line(f"{prefix}: {format_count(manifest.videos, 'video')}{suffix}.")
