"""A Postgres server for one data directory, on a Unix socket."""

import fcntl
import os
import shutil
import signal
import stat
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from videotovecs.exceptions import SetupError
from videotovecs.settings import Settings
from videotovecs.standalone.binaries import find_accessible_binary
from videotovecs.standalone.data_directory import (
    INITDB_DIRECTORY_NAME,
    POSTGRES_DIRECTORY_NAME,
    POSTGRES_LOCK_NAME,
)
from videotovecs.standalone.server_account import (
    chown_to_server_account,
    get_server_process_options,
    require_server_access,
)
from videotovecs.standalone.socket_directory import is_socket_directory
from videotovecs.standalone.supervisor import ProcessSpec, spawn_process

_SUPERUSER = "videotovecs"
_PID_FILE_NAME = "postmaster.pid"
_PID_FILE_ADDRESS_LINES = slice(4, 6)
"""The socket directory and the TCP address. They are empty until the server listens."""
_MEMORY_MB = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
_MAX_SHARED_BUFFERS_MB = 6144
"""About the size of a library of 100,000 videos. Unused buffers take no physical memory."""
_MAX_MAINTENANCE_MEMORY_MB = 2048
"""An HNSW index builds far more slowly once its graph exceeds `maintenance_work_mem`."""
_SERVER_SETTINGS = {
    "listen_addresses": "",
    "shared_buffers": f"{min(_MEMORY_MB // 4, _MAX_SHARED_BUFFERS_MB)}MB",
    "maintenance_work_mem": f"{min(_MEMORY_MB // 8, _MAX_MAINTENANCE_MEMORY_MB)}MB",
    "work_mem": "32MB",
    "max_wal_size": "2GB",
    "random_page_cost": "1.1",
    "log_min_messages": "fatal",
    "log_min_error_statement": "panic",
}
_PREWARM_ARGUMENTS = ("--shared_preload_libraries=pg_prewarm", "--io_method=sync")
"""Reload the buffer cache at startup. Synchronous I/O leaves the other cores to the workers."""


def build_database_url(socket_directory: Path) -> str:
    return f"postgresql://{_SUPERUSER}@/postgres?host={quote(str(socket_directory))}"


def build_postgres_spec(
    settings: Settings, socket_directory: Path, *, prewarm_cache: bool
) -> ProcessSpec:
    """Return the server's specification, after creating its database cluster if there is none."""
    cluster_directory = settings.data_dir / POSTGRES_DIRECTORY_NAME
    require_server_access(settings.data_dir, "--data-dir")
    command = [str(find_accessible_binary(settings, "postgres"))]
    command += ["-D", str(cluster_directory), "-k", str(socket_directory)]
    command += [f"--{name}={value}" for name, value in _SERVER_SETTINGS.items()]
    if prewarm_cache and settings.server_binaries is None:  # Other builds may lack pg_prewarm.
        command += _PREWARM_ARGUMENTS
    options = get_server_process_options()
    if not cluster_directory.exists():
        _initialize_cluster(settings, cluster_directory)

    def start_postgres() -> subprocess.Popen[bytes]:
        # Every Postgres process inherits this lock. Once it is acquired, no earlier process is
        # left, so a PID file is stale even if another process has reused its PID.
        with (settings.data_dir / POSTGRES_LOCK_NAME).open("a") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            _remove_stale_pid_file(cluster_directory / _PID_FILE_NAME)
            return spawn_process(
                command,
                parent_death_signal=signal.SIGQUIT,
                pass_fds=[lock_file.fileno()],
                **options,
            )

    return ProcessSpec("Postgres", start_postgres, stop_signal=signal.SIGINT, is_server=True)


def is_postgres_ready(data_dir: Path) -> bool:
    """Read the PID file's status line, since a premature connection attempt logs an error."""
    pid_file = data_dir / POSTGRES_DIRECTORY_NAME / _PID_FILE_NAME
    try:
        return pid_file.read_text().split()[-1:] == ["ready"]
    except FileNotFoundError:
        return False


def _remove_stale_pid_file(pid_file: Path) -> None:
    """Raise SetupError if it belongs to a Postgres server that `serve` did not start."""
    with suppress(FileNotFoundError):
        lines = pid_file.read_text(errors="replace").splitlines()
        address = "".join(lines[_PID_FILE_ADDRESS_LINES])
        if address and not is_socket_directory(Path(address)):
            raise SetupError(
                f"{pid_file} belongs to a Postgres server that videotovecs did not start. "
                "Give another --data-dir, or stop that server and delete the file."
            )
        pid_file.unlink()


def _initialize_cluster(settings: Settings, cluster_directory: Path) -> None:
    """Run `initdb` in a staging directory, so that an interruption leaves no partial cluster."""
    staging_directory = cluster_directory.with_name(INITDB_DIRECTORY_NAME)
    shutil.rmtree(staging_directory, ignore_errors=True)
    staging_directory.mkdir(stat.S_IRWXU)
    chown_to_server_account(staging_directory)
    command = [str(find_accessible_binary(settings, "initdb")), "-D", str(staging_directory)]
    command += ["-U", _SUPERUSER, "-E", "UTF8", "--no-locale", "--auth=trust"]
    result = subprocess.run(
        command, capture_output=True, text=True, check=False, **get_server_process_options()
    )
    if result.returncode:
        raise SetupError(f"Cannot create the database: {' '.join(result.stderr.split())}")
    staging_directory.rename(cluster_directory)
