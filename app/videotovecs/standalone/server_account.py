"""The unprivileged account that runs Postgres and Valkey when `serve` runs as root."""

import os
import pwd
import subprocess
from pathlib import Path
from typing import Any

from videotovecs.exceptions import SetupError

PUBLIC_UMASK = 0o022
"""For the directories and binaries that the server account must be able to access."""
_SERVER_ENVIRONMENT = {"PATH": os.defpath, "LC_ALL": "C"}
"""The servers do not inherit this process's environment, which may contain API keys."""


def get_server_account() -> pwd.struct_passwd | None:
    """Return None unless this process is root, as which Postgres refuses to run."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("videotovecs")
    except KeyError:
        return pwd.getpwnam("nobody")


def get_server_account_options() -> dict[str, Any]:
    """Return the `subprocess` options that run a child process as the server account."""
    if account := get_server_account():
        return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    return {}


def get_server_process_options(working_directory: Path = Path("/")) -> dict[str, Any]:
    """Return the `subprocess` options of a server: its directory, environment and account."""
    return {"cwd": working_directory, "env": _SERVER_ENVIRONMENT, **get_server_account_options()}


def chown_to_server_account(path: Path) -> None:
    if account := get_server_account():
        os.chown(path, account.pw_uid, account.pw_gid)


def require_server_access(path: Path, option_name: str) -> None:
    """Raise SetupError unless the server account can execute or traverse `path`."""
    account = get_server_account()
    if account is None:
        return
    if subprocess.run(["test", "-x", path], check=False, **get_server_process_options()).returncode:
        raise SetupError(
            f"As root, Postgres runs as the user {account.pw_name}, who cannot reach {path}. "
            f"Choose a directory under /var or /srv with {option_name}."
        )
