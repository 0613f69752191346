"""Running the `videotovecs` executable, isolated from the developer's own settings."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import weakref
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

EXECUTABLE = str(Path(sys.executable).with_name("videotovecs"))
INHERITED_VARIABLES = ("VIDEOTOVECS_CACHE_DIR", "VIDEOTOVECS_SERVER_BINARIES")
CHILD_PROCESS_PATTERNS = {
    "worker": "ingest",
    "api": "videotovecs.cli",
    "postgres": "bin/postgres",
    "broker": "valkey",
}
"""A substring of the command line of each child process of `serve`."""
COMMAND_TIMEOUT_S = 600
STOP_TIMEOUT_S = 60


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def build_environment(**settings):
    """Return `os.environ` with only these `settings`, so that no test reaches a real library."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name in INHERITED_VARIABLES or "VIDEOTOVECS_" not in name
    }
    return inherited | {
        f"VIDEOTOVECS_{name.upper()}": str(value) for name, value in settings.items()
    }


def run_command(*arguments, executable=EXECUTABLE, **settings):
    return subprocess.run(
        [executable, *map(str, arguments)],
        env=_adapt_environment(build_environment(**settings), executable),
        capture_output=True,
        text=True,
        timeout=COMMAND_TIMEOUT_S,
    )


def filter_running(processes):
    def is_running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(is_running, processes))


@contextmanager
def create_temporary_directory():
    """Unlike `tmp_path`, it is accessible to the Postgres account when tests run as root."""
    directory = Path(tempfile.mkdtemp(prefix="v2v-test-", dir="/tmp"))
    directory.chmod(0o755)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


class CommandProcess:
    """A command that runs in the background, with stdout and stderr in a temporary file."""

    def __init__(self, *arguments, env, executable=EXECUTABLE):
        self._log_file = tempfile.TemporaryFile("a+")  # noqa: SIM115
        weakref.finalize(self, self._log_file.close)  # `output` stays readable after `stop`.
        self.popen = subprocess.Popen(
            [executable, *map(str, arguments)],
            env=_adapt_environment(env, executable),
            stdout=self._log_file,
            stderr=self._log_file,
        )

    @property
    def output(self):
        self._log_file.seek(0)
        return self._log_file.read()

    def list_process_tree(self):
        process = psutil.Process(self.popen.pid)
        return [process, *process.children(recursive=True)]

    def find_child(self, pattern):
        """Return the running child process whose command line contains `pattern`, or None."""
        children = filter_running(psutil.Process(self.popen.pid).children())
        return next((child for child in children if pattern in " ".join(child.cmdline())), None)

    def stop(self):
        self.popen.terminate()
        return self.popen.wait(STOP_TIMEOUT_S)


def _adapt_environment(environment, executable):
    """Another installation of `videotovecs` must not import this checkout through PYTHONPATH."""
    if Path(executable).name != Path(EXECUTABLE).name or str(executable) == EXECUTABLE:
        return environment
    return {name: value for name, value in environment.items() if name != "PYTHONPATH"}
