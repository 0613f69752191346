"""The commands that run the service: `serve`, `api`, `worker`, `migrate` and `fetch`."""

from contextlib import closing
from typing import Annotated

import typer

from videotovecs.cli.command_settings import load_settings
from videotovecs.cli.options import DEFAULT_HOST, DEFAULT_PORT, DataDirOption

commands = typer.Typer()

_PANEL = "Run the service"
HostOption = Annotated[
    str, typer.Option(help="Any address but loopback needs VIDEOTOVECS_API_KEYS.")
]
PortOption = Annotated[int, typer.Option(min=1, max=65535)]


@commands.command("serve", rich_help_panel=_PANEL)
def run_service(
    data_dir: DataDirOption = None, host: HostOption = DEFAULT_HOST, port: PortOption = DEFAULT_PORT
) -> None:
    """Run everything on this machine: Postgres, Valkey, the API and a worker."""
    from videotovecs.standalone.launcher import run_all_processes

    with load_settings(data_dir) as settings:
        run_all_processes(settings, host, port)


@commands.command("api", rich_help_panel=_PANEL)
def run_api(host: HostOption = DEFAULT_HOST, port: PortOption = DEFAULT_PORT) -> None:
    """Run the API, against VIDEOTOVECS_DATABASE_URL and VIDEOTOVECS_BROKER_URL."""
    from videotovecs.api.server import run_api_server
    from videotovecs.dashboard.app import install_dashboard

    with load_settings() as settings:
        run_api_server(settings, host, port, install_dashboard)


@commands.command("worker", rich_help_panel=_PANEL)
def run_worker(
    queues: Annotated[str, typer.Option(help="Comma-separated.")] = "ingest,ingest-low,learning",
) -> None:
    """Run a worker, against the same URLs. Run one for each GPU."""
    from videotovecs.standalone.launcher import run_workers

    with load_settings() as settings:
        run_workers(settings, [queue.strip() for queue in queues.split(",")])


@commands.command("migrate", rich_help_panel=_PANEL)
def migrate_database() -> None:
    """Create the library's tables, or upgrade them to this release."""
    from videotovecs.db.session import Database
    from videotovecs.services.bootstrap import migrate_library

    with load_settings() as settings, closing(Database.from_settings(settings)) as database:
        migrate_library(database, settings)
    print("The database is up to date.")


@commands.command("fetch", rich_help_panel=_PANEL)
def fetch_models() -> None:
    """Download the configured models now, for a machine that will be offline."""
    from videotovecs.inference.weights.cache import ModelCache
    from videotovecs.services.bootstrap import get_configured_profile

    with load_settings() as settings:
        cache = ModelCache.from_settings(settings)
        cache.fetch_models(get_configured_profile(settings))
    print(f"The models are in {cache.directory}.")
