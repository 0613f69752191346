"""One Postgres server and one Valkey server that hold many short-lived libraries."""

import shutil
from contextlib import closing, contextmanager
from itertools import count
from urllib.parse import urlsplit

from redis import Redis

from tests.support.in_process_service import InProcessService
from tests.support.processes import create_temporary_directory
from tests.support.service_harness import build_settings, execute_sql
from videotovecs.db.session import Database
from videotovecs.services.bootstrap import migrate_library
from videotovecs.standalone.local_servers import run_local_servers

TEMPLATE_DATABASE_NAME = "migrated_template"
VALKEY_DATABASE_COUNT = 16
"""Valkey's default, and so the maximum number of libraries at one time."""


class SharedServers:
    def __init__(self, settings):
        self.settings = settings
        self._library_numbers = count(1)
        self._free_valkey_databases = list(range(VALKEY_DATABASE_COUNT))

    def create_template_database(self):
        """Migrate once. Copying the result is much faster than migrating each library."""
        self._execute_sql(f"CREATE DATABASE {TEMPLATE_DATABASE_NAME}")
        with closing(Database(self._build_database_url(TEMPLATE_DATABASE_NAME))) as database:
            migrate_library(database, self.settings)

    def disable_fsync(self):
        self._execute_sql("ALTER SYSTEM SET fsync = off")
        self._execute_sql("SELECT pg_reload_conf()")

    @contextmanager
    def create_library(self, migrated=True, **settings):
        """Yield the Settings of a new library. Unless `migrated`, its database has no tables.

        A migrated library has the default profile, whatever `settings` specify.
        """
        template_name = TEMPLATE_DATABASE_NAME if migrated else "template0"
        with self._allocate_library(template_name) as locations:
            yield build_settings(**locations | settings)

    @contextmanager
    def copy_library(self, settings):
        """Yield the Settings of a copy. No service may be running on the library of `settings`."""
        with self._allocate_library(urlsplit(settings.database_url).path[1:]) as locations:
            shutil.copytree(settings.data_dir, locations["data_dir"], dirs_exist_ok=True)
            yield settings.model_copy(update=locations)

    @contextmanager
    def run_service(self, workers=True, **settings):
        """Yield an InProcessService on a new library."""
        with (
            self.create_library(**settings) as library_settings,
            InProcessService(library_settings, workers=workers) as service,
        ):
            yield service

    @contextmanager
    def _allocate_library(self, template_name):
        with (
            self._create_database(template_name) as database_url,
            self._reserve_valkey_database() as broker_url,
            create_temporary_directory() as data_dir,
        ):
            yield {"database_url": database_url, "broker_url": broker_url, "data_dir": data_dir}

    @contextmanager
    def _create_database(self, template_name):
        name = f"library_{next(self._library_numbers)}"
        self._execute_sql(f"CREATE DATABASE {name} TEMPLATE {template_name}")
        try:
            yield self._build_database_url(name)
        finally:
            self._execute_sql(f"DROP DATABASE {name} WITH (FORCE)")

    @contextmanager
    def _reserve_valkey_database(self):
        number = self._free_valkey_databases.pop()
        try:
            with Redis(
                unix_socket_path=urlsplit(self.settings.broker_url).path, db=number
            ) as redis:
                redis.flushdb()
            yield f"{self.settings.broker_url}?virtual_host={number}"
        finally:
            self._free_valkey_databases.append(number)

    def _build_database_url(self, name):
        return self.settings.database_url.replace("/postgres?", f"/{name}?")

    def _execute_sql(self, statement):
        execute_sql(self.settings.database_url, statement)


@contextmanager
def run_shared_servers():
    with (
        create_temporary_directory() as directory,
        run_local_servers(build_settings(data_dir=directory / "servers")) as local_servers,
    ):
        servers = SharedServers(local_servers.settings)
        servers.disable_fsync()
        servers.create_template_database()
        yield servers
