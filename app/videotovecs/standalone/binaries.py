"""Locates the Postgres, pgvector and Valkey binaries, and installs them from conda-forge."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock

from videotovecs.exceptions import SetupError, summarize_exception
from videotovecs.settings import Settings
from videotovecs.standalone.server_account import PUBLIC_UMASK, require_server_access

POSTGRES_MAJOR_VERSION = 18
"""Postgres cannot open a data directory of another major version."""
_PACKAGE_SPECS = (f"postgresql {POSTGRES_MAJOR_VERSION}.*", "pgvector >=0.8", "valkey-server")


def find_binary(settings: Settings, *names: str) -> Path:
    """Return the first of `names` that exists. The first call may install the servers."""
    directory = settings.server_binaries or _ensure_installed(settings.cache_dir)
    for name in names:
        if path := shutil.which(name, path=directory):
            return Path(path)
    raise SetupError(f"There is no {names[0]} in {directory}. Check VIDEOTOVECS_SERVER_BINARIES.")


def find_accessible_binary(settings: Settings, *names: str) -> Path:
    """Like `find_binary`, but raise SetupError unless the server account can execute it."""
    binary = find_binary(settings, *names)
    require_server_access(binary, "VIDEOTOVECS_CACHE_DIR")
    return binary


def _ensure_installed(cache_dir: Path) -> Path:
    """Return the `bin` directory of a complete installation in `cache_dir`."""
    prefix = cache_dir / f"servers-{POSTGRES_MAJOR_VERSION}"
    completion_marker = prefix / ".complete"
    if not completion_marker.exists():
        previous_umask = os.umask(PUBLIC_UMASK)
        try:
            cache_dir.mkdir(parents=True, exist_ok=True)
            with FileLock(cache_dir / ".videotovecs-servers.lock"):
                if not completion_marker.exists():
                    download_directory = _reset_prefix(prefix)
                    print("Fetching Postgres, pgvector and Valkey (once)...", file=sys.stderr)
                    asyncio.run(_install_packages(prefix, download_directory))
                    completion_marker.touch()
                    shutil.rmtree(download_directory)
        finally:
            os.umask(previous_umask)
    return prefix / "bin"


def _reset_prefix(prefix: Path) -> Path:
    """Empty `prefix`, and return its download directory, which marks an unfinished install."""
    download_directory = prefix / ".videotovecs-downloads"
    if download_directory.exists():
        shutil.rmtree(prefix)
    elif prefix.exists() and any(prefix.iterdir()):
        raise SetupError(
            f"{prefix} is not a complete installation of the servers, and may hold other files. "
            "Move or delete it, or set VIDEOTOVECS_CACHE_DIR to another directory."
        )
    download_directory.mkdir(parents=True)
    return download_directory


async def _install_packages(prefix: Path, download_directory: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"],
            _PACKAGE_SPECS,
            gateway=rattler.Gateway(cache_dir=download_directory / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=download_directory / "packages")
    except Exception as error:  # Rattler's exceptions have no common base class.
        raise SetupError(
            f"Cannot fetch the servers from conda-forge ({summarize_exception(error)}). Connect to "
            "the internet once, or set VIDEOTOVECS_DATABASE_URL and VIDEOTOVECS_BROKER_URL to "
            "your own."
        ) from error
