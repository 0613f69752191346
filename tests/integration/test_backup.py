"""The `backup` and `restore` commands, on a library that is in use."""

import json
import shutil
import stat
import zipfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import psycopg
import pytest

from tests.support.in_process_service import InProcessService
from tests.support.polling import wait_until
from tests.support.processes import (
    CommandProcess,
    build_environment,
    create_temporary_directory,
    run_command,
)
from tests.support.reindex_helpers import set_outdated_profile
from tests.support.service_harness import execute_sql
from tests.support.video_fixtures import create_unique_video
from videotovecs.db import migrations
from videotovecs.db.models import Base
from videotovecs.services.backup.archive import open_archive
from videotovecs.services.backup.restore import restore_backup

pytestmark = pytest.mark.slow

MANIFEST_NAME = "contents.json"
BLOCKED_BACKUP_QUERY = """
SELECT pid FROM pg_stat_activity
WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE 'COPY %'
"""
DERIVED_TABLES = {"aggregate_counts", "count_deltas"}
MEMBERS_CHANGED_BY_RESTORE = {
    "tables/workers",
    "tables/file_deletions",
    "tables/jobs",
    "tables/collections",  # Its `event_position_floor` is raised.
    MANIFEST_NAME,
}
LATER_MIGRATION = """
from alembic import op

revision, down_revision = "later", {down_revision!r}

def upgrade():
    op.execute("ALTER TABLE videos ADD COLUMN name text")
    op.execute("UPDATE videos SET name = filename")
"""


@dataclass(frozen=True)
class SourceLibrary:
    service: InProcessService
    """Stopped. A test that needs it to run enters it."""
    video_paths: list[Path]
    ready_videos: list[dict]
    queued_video: dict
    responses: list
    """From `iterate_responses`, before the backup."""
    backup_path: Path


def iterate_responses(api, videos):
    """Yield what depends neither on the detector nor on videos that were still to be indexed."""
    video_ids = {video["id"] for video in videos}
    for path in (f"/videos/{video['id']}" for video in videos):
        yield api.get_json(path)
        yield api.get_json(f"{path}/category")["genres"]
        yield [keyframe["scene"] for keyframe in api.get_json(f"{path}/features")["keyframes"]]
        yield [
            (item["video"]["id"], round(item["distance"], 5))
            for item in api.get_json(f"{path}/similar")["items"]
            if item["video"]["id"] in video_ids
        ]
        yield api.get(f"{path}/file").raise_for_status().content
        yield api.get(f"{path}/thumbnail").raise_for_status().content


def get_locations(settings):
    return settings.model_dump(include={"database_url", "data_dir"})


@contextmanager
def run_blocked_backup(service, path):
    """Yield a backup that has its snapshot, and waits for a table lock before it copies videos."""
    with psycopg.connect(service.settings.database_url) as lock_holder:
        lock_holder.execute("LOCK TABLE counters")
        environment = build_environment(**get_locations(service.settings))
        process = CommandProcess("backup", path, env=environment)
        wait_until(
            lambda: service.execute_sql(BLOCKED_BACKUP_QUERY) or process.popen.poll() is not None
        )
        yield process
    process.popen.wait()


@pytest.fixture(scope="module")
def source(servers, tmp_path_factory):
    """A backup made during a re-index, a deletion and an upload, with one video still queued."""
    directory = tmp_path_factory.mktemp("backup")
    video_paths = [create_unique_video(directory) for _ in range(4)]
    with servers.create_library() as settings, ExitStack() as stack:
        service = stack.enter_context(InProcessService(settings))
        api, backup_path = service.api, directory / "library.zip"
        set_outdated_profile(service)
        ready_videos = [
            api.add_video(path, labels=["größe\t\\"], metadata='{"n": 1}')
            for path in video_paths[:2]
        ]
        api.wait_until_idle()
        responses = list(iterate_responses(api, ready_videos))
        with service.pause_worker("ingest"):
            queued_video = api.upload_video(video_paths[2], wait=0).json()
            api.post("/reindex").raise_for_status()
            with run_blocked_backup(service, backup_path) as process:
                api.delete(f"/videos/{ready_videos[0]['id']}").raise_for_status()
                api.upload_video(video_paths[3], wait=0).raise_for_status()
        assert process.output == f"Wrote {backup_path}: 3 videos.\n"
        api.wait_until_idle()
        stack.close()  # The leak check disposes every engine after each test, so none may be busy.
        yield SourceLibrary(
            service, video_paths, ready_videos, queued_video, responses, backup_path
        )


@pytest.fixture
def target_settings(servers):
    """The Settings of an empty database and an empty data directory."""
    with servers.create_library(migrated=False) as settings:
        yield settings


def restore_in_process(settings, path, overwrite=False):
    with open_archive(path) as archive:
        restore_backup(settings, archive, overwrite=overwrite)


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def list_stored_files(data_dir):
    return {path for path in (data_dir / "files").rglob("*") if path.is_file()}


def test_a_restored_library_responds_as_at_the_snapshot_and_resumes_its_jobs(
    source, target_settings
):
    restore_in_process(target_settings, source.backup_path)
    with InProcessService(target_settings, workers=False) as service:
        api = service.api
        assert list(iterate_responses(api, source.ready_videos)) == source.responses
        service.start_workers()
        assert api.wait_for_video(source.queued_video)["status"] == "ready"
        assert len(list(api.iterate_videos())) == api.get_json("/stats")["videos"]["ready"] == 3

        cursor = api.get_last_cursor()
        new_video = api.add_video(source.video_paths[3])
        assert next(api.iterate_videos())["id"] == new_video["id"]
        assert new_video["id"] in {event["video_id"] for event in api.list_events(cursor)}
        wait_until(lambda: api.get_json("/stats")["profile_details"]["detector_size"] == 480)


def test_a_backup_contains_every_table_and_is_readable_only_by_its_owner(source):
    tables = Base.metadata.tables.keys() - DERIVED_TABLES
    assert {f"tables/{name}" for name in tables} <= set(read_members(source.backup_path))
    assert stat.S_IMODE(source.backup_path.stat().st_mode) == 0o600


def test_a_stopped_library_is_backed_up_and_overwritten_only_on_request(source, tmp_path):
    with create_temporary_directory() as directory:
        data_dir = directory / "restored library"
        result = run_command("restore", source.backup_path, "--data-dir", data_dir)
        assert result.returncode == 0, result.stderr
        initial_files = list_stored_files(data_dir)

        result = run_command("restore", source.backup_path, data_dir=data_dir)
        assert result.returncode != 0
        assert "--overwrite" in result.stderr
        assert list_stored_files(data_dir) == initial_files

        result = run_command("restore", source.backup_path, "--overwrite", data_dir=data_dir)
        assert result.returncode == 0, result.stderr
        result = run_command("backup", tmp_path / "second.zip", data_dir=data_dir)
        assert result.returncode == 0, result.stderr
        final_files = list_stored_files(data_dir)

    first, second = read_members(source.backup_path), read_members(tmp_path / "second.zip")
    assert first.keys() == second.keys()
    assert {name for name in first if first[name] != second[name]} <= MEMBERS_CHANGED_BY_RESTORE
    assert final_files == {data_dir / name for name in first if name.startswith("files/")}


def test_a_library_with_a_running_worker_is_never_overwritten(source, tmp_path):
    locations = {"database_url": source.service.settings.database_url, "data_dir": tmp_path}
    with source.service:
        result = run_command("restore", source.backup_path, "--overwrite", **locations)

        assert "A worker is using this library" in result.stderr
        assert source.service.api.get(f"/videos/{source.ready_videos[0]['id']}").status_code == 404


def test_without_originals_only_the_keyframes_are_kept(source, target_settings, tmp_path):
    path = tmp_path / "small.zip"
    result = source.service.run_cli("backup", path, "--no-originals", "--json")

    assert json.loads(result.stdout)["videos"] == 3
    restore_in_process(target_settings, path)
    assert {file.parts[-3] for file in list_stored_files(target_settings.data_dir)} == {"keyframes"}


def test_running_jobs_are_requeued_and_a_missing_file_is_reported(
    source, target_settings, tmp_path
):
    url, path = target_settings.database_url, tmp_path / "busy.zip"
    restore_in_process(target_settings, source.backup_path)
    execute_sql(url, "UPDATE jobs SET worker_id = 'w', lease_until = now() + '1 day'")
    execute_sql(url, "UPDATE videos SET status = 'processing' WHERE width IS NULL")
    missing_file = min(list_stored_files(target_settings.data_dir))
    missing_file.unlink()

    result = run_command("backup", path, **get_locations(target_settings))
    restore_in_process(target_settings, path, overwrite=True)

    assert missing_file.name in result.stderr
    assert execute_sql(url, "SELECT DISTINCT worker_id FROM jobs") == [(None,)]
    assert execute_sql(url, "SELECT status FROM videos WHERE width IS NULL") == [("queued",)]


def test_an_interrupted_backup_leaves_only_the_previous_file(source, tmp_path):
    path = tmp_path / "nightly.zip"
    path.write_bytes(b"previous backup")

    with run_blocked_backup(source.service, path) as process:
        assert process.stop() != 0

    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"previous backup"


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def update_manifest(path, **fields):
    members = read_members(path)
    manifest = json.loads(members[MANIFEST_NAME]) | fields
    write_members(path, members | {MANIFEST_NAME: json.dumps(manifest)})


@pytest.mark.parametrize(
    ("modify_archive", "expected_message"),
    [
        (flip_bit, "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "is damaged"),
        (lambda path: write_members(path, read_members(path) | {"../outside": b"x"}), "is damaged"),
        (lambda path: update_manifest(path, revision="z"), "newer release"),
        (lambda path: update_manifest(path, format=2), "newer release"),
    ],
    ids=["flipped bit", "truncated", "extra member", "newer schema", "newer format"],
)
def test_an_invalid_backup_changes_nothing(source, tmp_path, modify_archive, expected_message):
    path = shutil.copy(source.backup_path, tmp_path / "invalid.zip")
    modify_archive(path)

    result = run_command("restore", path, data_dir=tmp_path / "library")

    assert result.returncode != 0
    assert expected_message in result.stderr
    assert result.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == [path]


def test_a_storage_key_outside_the_library_is_rejected(source, target_settings, tmp_path):
    members = {
        name.replace("originals/", "../escape/"): content
        for name, content in read_members(source.backup_path).items()
    }
    members["tables/videos"] = members["tables/videos"].replace(b"originals/", b"../escape/")
    write_members(tmp_path / "invalid.zip", members)

    result = run_command("restore", tmp_path / "invalid.zip", **get_locations(target_settings))

    assert "outside the library" in result.stderr
    assert not (target_settings.data_dir / "escape").exists()
    assert execute_sql(target_settings.database_url, "SELECT to_regclass('videos')") == [(None,)]


def test_a_later_release_runs_its_migrations_on_the_restored_rows(
    source, target_settings, tmp_path, monkeypatch
):
    package = shutil.copytree(
        resources.files("videotovecs_migrations"), tmp_path / "later_migrations"
    )
    script = LATER_MIGRATION.format(down_revision=migrations.list_revisions()[0])
    (package / "versions" / "later.py").write_text(script)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(migrations, "_SCRIPTS_PACKAGE", package.name)

    restore_in_process(target_settings, source.backup_path)

    names = execute_sql(target_settings.database_url, "SELECT name FROM videos ORDER BY pk")
    assert names == [(path.name,) for path in source.video_paths[:3]]
