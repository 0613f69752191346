"""Connections to a real Postgres server, directly and through PgBouncer."""

import shutil
import subprocess
from contextlib import ExitStack, closing, suppress
from zipfile import ZipFile

import psycopg
import pytest
from sqlalchemy import make_url, text
from sqlalchemy.exc import DBAPIError, OperationalError

from tests.support import service_harness
from tests.support.polling import wait_until
from tests.support.processes import create_temporary_directory, find_free_port
from tests.support.service_harness import build_settings
from videotovecs.db.errors import is_database_outage
from videotovecs.db.session import Database
from videotovecs.exceptions import SetupError
from videotovecs.services.backup import create
from videotovecs.services.bootstrap import check_library, migrate_library
from videotovecs.standalone.server_account import get_server_account_options
from videotovecs.storage.garbage_collection import GarbageCollector
from videotovecs.storage.object_store import ObjectStore

PGBOUNCER_CONFIG = """
[databases]
* = host={socket_directory} user=videotovecs
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
"""


@pytest.fixture
def url(servers):
    """The URL of an empty database."""
    with servers.create_library(migrated=False) as settings:
        yield make_url(settings.database_url)


@pytest.fixture
def pgbouncer_url(url):
    if (executable := shutil.which("pgbouncer")) is None:
        pytest.skip("pgbouncer is not on PATH")
    port = find_free_port()
    pooled_url = url.set(host="127.0.0.1", port=port, query={})

    def accepts_connections():
        assert process.poll() is None
        with suppress(psycopg.OperationalError):
            return execute_sql(pooled_url, "SELECT 1")

    with create_temporary_directory() as directory:
        config = directory / "pgbouncer.ini"
        config.write_text(PGBOUNCER_CONFIG.format(socket_directory=url.query["host"], port=port))
        with subprocess.Popen([executable, config], **get_server_account_options()) as process:
            try:
                wait_until(accepts_connections)
                yield pooled_url
            finally:
                process.kill()


@pytest.fixture(params=["url", "pgbouncer_url"])
def any_url(request):
    return request.getfixturevalue(request.param)


def open_database(url):
    return closing(Database(str(url)))


def execute_sql(url, statement):
    return service_harness.execute_sql(str(url), statement)


def get_setting(uow, name):
    return uow._session.scalar(text("SELECT current_setting(:name)"), {"name": name})


def test_an_error_that_depends_on_the_data_is_not_an_outage(url):
    with (
        open_database(url) as database,
        database.read() as uow,
        pytest.raises(OperationalError) as raised,
    ):
        uow._session.execute(text("SELECT repeat('xx', 2000000000)"))
    assert not is_database_outage(raised.value)


def test_url_parameters_override_the_defaults(url):
    options = "-c statement_timeout=7s -c jit=on -c timezone=Asia/Tokyo"
    url = url.update_query_dict({"options": options, "connect_timeout": "9"})
    with open_database(url) as database, database.read() as uow:
        assert get_setting(uow, "statement_timeout") == "7s"
        assert get_setting(uow, "jit") == "on"
        assert get_setting(uow, "max_parallel_workers_per_gather") == "0"
        assert get_setting(uow, "timezone") == "UTC"
        connection = uow._session.connection().connection.driver_connection
        assert connection.info.get_parameters()["connect_timeout"] == "9"


def test_settings_apply_to_every_transaction_and_do_not_leak(any_url):
    with open_database(any_url) as database, ExitStack() as stack:
        migrate_library(database, build_settings())
        for begin in (database.read, database.read, database.write):
            uow = stack.enter_context(begin())
            assert get_setting(uow, "default_toast_compression") == "lz4"
            assert get_setting(uow, "max_parallel_workers_per_gather") == "0"
    assert execute_sql(any_url, "SHOW max_parallel_workers_per_gather") == [("2",)]


def test_a_backup_blocks_deletion_until_it_ends(any_url, tmp_path, monkeypatch):
    settings = build_settings(data_dir=tmp_path, database_url=str(any_url), storage_url=None)
    storage = ObjectStore(None, tmp_path)
    exists_during_backup = []

    def delete_concurrently(*_):
        collector.delete_due_files(limit=1)
        exists_during_backup.append(storage.get_blob(key).path.exists())
        return []

    with open_database(any_url) as database:
        migrate_library(database, settings)
        collector = GarbageCollector(database, storage)
        with storage.open_spool_file() as spooled_file:
            key = collector.store_file(spooled_file, "videos")
        with database.write() as uow:
            uow.file_deletions.schedule(key)
        monkeypatch.setattr(create, "_add_files", delete_concurrently)
        create.create_backup(settings, tmp_path / "backup.zip", include_originals=True)
        collector.delete_due_files(limit=1)

    assert exists_during_backup == [True]
    assert not storage.get_blob(key).path.exists()
    with ZipFile(tmp_path / "backup.zip") as backup:
        assert "tables/videos" in backup.namelist()


def test_a_backup_fails_if_it_loses_its_lock(any_url, url, tmp_path, monkeypatch):
    settings = build_settings(data_dir=tmp_path, database_url=str(any_url), storage_url=None)
    statement = (
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks JOIN pg_database ON oid = database "
        "WHERE locktype = 'advisory' AND datname = current_database()"
    )

    def terminate_lock_holder(*_):
        assert execute_sql(url, statement) == [(True,)]
        return []

    with open_database(any_url) as database:
        migrate_library(database, settings)
    monkeypatch.setattr(create, "_add_files", terminate_lock_holder)
    with pytest.raises(DBAPIError):
        create.create_backup(settings, tmp_path / "backup.zip", include_originals=True)
    assert not (tmp_path / "backup.zip").exists()


def test_an_old_pgvector_is_rejected(url):
    with open_database(url) as database:
        migrate_library(database, build_settings())
        execute_sql(url, "UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'")
        for open_library in (migrate_library, check_library):
            with pytest.raises(SetupError, match=r"pgvector 0\.7\.4.*ALTER EXTENSION vector"):
                open_library(database, build_settings())
        execute_sql(url, "UPDATE pg_extension SET extversion = '0.10.0' WHERE extname = 'vector'")
        assert check_library(database, build_settings())


def test_a_missing_pgvector_is_reported(url):
    url = url.update_query_dict({"options": "-c extension_control_path=/nonexistent"})
    with (
        open_database(url) as database,
        pytest.raises(SetupError, match="pgvector is not installed"),
    ):
        migrate_library(database, build_settings())


def test_an_unprivileged_role_needs_a_superuser_to_create_the_extension(url):
    execute_sql(url, "CREATE ROLE unprivileged LOGIN; GRANT ALL ON SCHEMA public TO unprivileged")
    with open_database(url.set(username="unprivileged")) as database:
        with pytest.raises(SetupError, match=r"`CREATE EXTENSION vector`.*superuser"):
            migrate_library(database, build_settings())
        execute_sql(url, "CREATE EXTENSION vector")
        migrate_library(database, build_settings())
        assert check_library(database, build_settings())
