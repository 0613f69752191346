"""A Valkey server on a Unix socket. It persists nothing, since job state is in Postgres."""

import subprocess
from pathlib import Path

from videotovecs.settings import Settings
from videotovecs.standalone.binaries import find_accessible_binary
from videotovecs.standalone.server_account import get_server_process_options
from videotovecs.standalone.supervisor import ProcessSpec, spawn_process

_SOCKET_NAME = "valkey"


def build_broker_url(socket_directory: Path) -> str:
    return f"redis+socket://{socket_directory / _SOCKET_NAME}"


def build_valkey_spec(settings: Settings, socket_directory: Path) -> ProcessSpec:
    command = [str(find_accessible_binary(settings, "valkey-server", "redis-server"))]
    command += ["--port", "0", "--unixsocket", str(socket_directory / _SOCKET_NAME), "--save", ""]
    options = get_server_process_options(socket_directory)
    return ProcessSpec(
        "Valkey",
        lambda: spawn_process(command, stdout=subprocess.DEVNULL, **options),
        is_server=True,
    )
