"""A running service for tests and benchmarks, and its implementation by real processes."""

from abc import ABC, abstractmethod
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.api_client import ServiceClient
from tests.support.polling import wait_until
from tests.support.processes import (
    EXECUTABLE,
    INHERITED_VARIABLES,
    CommandProcess,
    build_environment,
    create_temporary_directory,
    find_free_port,
    run_command,
)
from videotovecs.settings import Settings

STARTUP_TIMEOUT_S = 840
"""The first start downloads the models and the servers."""
LOG_TAIL_LENGTH = 5000
"""The number of characters of the log that are printed after an exception."""
FIXTURE_LIMITS = {"max_upload_bytes": 20 * 10**6, "max_duration_s": 400}
"""The settings of the `empty_service` fixtures, low enough for a test to exceed."""


def build_settings(**settings):
    """Return Settings that ignore the environment, except for `INHERITED_VARIABLES`."""
    defaults = {
        name: field.default
        for name, field in Settings.model_fields.items()
        if f"VIDEOTOVECS_{name.upper()}" not in INHERITED_VARIABLES
    }
    return Settings(**defaults | settings)


def execute_sql(database_url, statement, parameters=None):
    """Run `statement` in autocommit mode. Return its rows, or None if it has no result set."""
    with psycopg.connect(database_url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


class ServiceHarness(ABC):
    """A context manager that runs a service. It can be entered again after it has exited."""

    def __init__(self, data_dir, api_key):
        self.data_dir, self.port = Path(data_dir), find_free_port()
        self.api = ServiceClient(self.port, api_key)
        self.executable = EXECUTABLE

    @abstractmethod
    def get_settings(self):
        """Return Settings with the URLs of the service's database and broker."""

    @abstractmethod
    def read_log(self): ...

    @abstractmethod
    def pause_worker(self, queue):
        """Return a context manager in which the worker that serves `queue` runs no job."""

    def execute_sql(self, statement, parameters=None):
        return execute_sql(self.get_settings().database_url, statement, parameters)

    def list_stored_files(self):
        return {path for path in (self.data_dir / "files").rglob("*") if path.is_file()}

    def list_stored_originals(self):
        return [path for path in self.list_stored_files() if "originals" in path.parts]

    def run_cli(self, *arguments, **settings):
        settings = {"url": self.api.base_url} | settings
        return run_command(*arguments, executable=self.executable, **settings)


class ServeProcess(ServiceHarness):
    """`videotovecs serve` on `data_dir`. `executable` may belong to another release."""

    def __init__(self, data_dir, executable=EXECUTABLE, **settings):
        super().__init__(data_dir, settings.get("api_keys", "").split(",")[0])
        self.settings, self.executable, self.extra_environment = settings, executable, {}
        self._context = None

    def __enter__(self):
        arguments = ("serve", "--data-dir", self.data_dir, "--port", self.port)
        environment = build_environment(**self.settings) | self.extra_environment
        self.process = CommandProcess(*arguments, env=environment, executable=self.executable)

        def is_ready():
            assert self.process.popen.poll() is None, self.process.output
            return "is ready at" in self.process.output

        try:
            wait_until(is_ready, STARTUP_TIMEOUT_S)
        except BaseException:
            self.process.stop()
            raise
        return self

    def __exit__(self, exception_type, *_):
        self.api.close_connections()
        if self._context is not None:
            self._context.close()
            self._context = None
        self.process.stop()
        if exception_type is not None:
            print(self.read_log()[-LOG_TAIL_LENGTH:])

    @property
    def context(self):
        """An AppContext on the service's library, which is closed when the service stops."""
        from videotovecs.services.context import AppContext  # Slow, and most callers need none.

        self._context = self._context or AppContext(self.get_settings())
        return self._context

    def get_settings(self):
        from videotovecs.standalone.local_servers import add_local_server_urls

        return add_local_server_urls(build_settings(data_dir=self.data_dir))

    def read_log(self):
        return self.process.output

    @contextmanager
    def pause_worker(self, queue):
        worker = self.process.find_child(queue)
        worker.suspend()
        try:
            yield
        finally:
            worker.resume()


@contextmanager
def run_fresh_service(executable=EXECUTABLE, **settings):
    """Run `serve` on a new data directory, whose path contains a space."""
    with (
        create_temporary_directory() as directory,
        ServeProcess(directory / "my library", executable, **settings) as service,
    ):
        yield service
