"""The client commands and `doctor`, as separate processes against a real `serve`."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.polling import wait_until
from tests.support.processes import (
    CommandProcess,
    build_environment,
    create_temporary_directory,
    find_free_port,
    run_command,
)
from tests.support.s3_server import run_s3_server
from tests.support.service_harness import ServeProcess
from tests.support.synthetic_frames import generate_shot
from tests.support.video_writer import write_video

API_KEY = "a-key-for-this-test"
READ_KEY = "reader"
MARKUP_AND_ESCAPE_TEXT = "[bold]:dog:\x1b[2J"
"""Rich markup, an emoji code and the ANSI sequence that clears the screen."""
UPLOAD_LOG_EVENTS = ('"Accepted"', '"Duplicate"')


@pytest.fixture(scope="module")
def root_directory():
    with create_temporary_directory() as directory:
        yield directory


@pytest.fixture(scope="module")
def video_directory(root_directory):
    directory = root_directory / "videos"
    for seed, name in enumerate(["sports/goal.mp4", "sports/clip.MOV", "cooking/clip.MOV"]):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        write_one_shot_video(directory / name, seed)
    (directory / "notes.txt").write_text("Not a video.")
    (directory / "sports/._goal.mp4").write_text("A macOS resource fork.")
    return directory


@pytest.fixture(scope="module")
def service(root_directory):
    with ServeProcess(
        root_directory / "library",
        api_keys=API_KEY,
        read_keys=READ_KEY,
        source_roots=(root_directory / "sources").as_uri(),
    ) as service:
        yield service


@pytest.fixture(scope="module")
def run_cli(service):
    return lambda *arguments: service.run_cli(*arguments, api_key=API_KEY)


@pytest.fixture(scope="module")
def add_result(run_cli, video_directory):
    """The result of adding `video_directory` for the first time."""
    return run_cli("add", video_directory, "--genre-from-folder")


@pytest.fixture
def goal_video(service, add_result):
    return next(video for video in service.api.iterate_videos() if video["filename"] == "goal.mp4")


def write_one_shot_video(path, seed):
    return write_video(path, generate_shot(seed, duration_s=1))


def count_received_uploads(service):
    return sum(map(service.read_log().count, UPLOAD_LOG_EVENTS))


def assert_one_line_error(result, *expected_substrings):
    assert result.returncode == 1
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert all(substring in result.stderr for substring in expected_substrings), result.stderr


def test_help_imports_no_slow_package():
    command = [sys.executable, "-X", "importtime", "-m", "videotovecs.cli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)

    module_names = {line.rpartition("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in module_names
    assert not module_names & {"httpx", "numpy", "pydantic", "sqlalchemy", "celery", "fastapi"}


def test_a_connection_error_is_one_line_with_the_remedy(video_directory):
    url = f"http://127.0.0.1:{find_free_port()}"
    result = run_command("add", video_directory / "cooking", url=url)

    assert_one_line_error(result, "No server answers", "videotovecs serve")


def test_a_dry_run_counts_files_and_bytes_without_a_server(video_directory):
    url = f"http://127.0.0.1:{find_free_port()}"
    result = run_command("add", video_directory, "--dry-run", "--json", url=url)

    expected_bytes = sum(path.stat().st_size for path in video_directory.glob("*/[!.]*"))
    plan = json.loads(result.stdout)
    assert (plan["files"], plan["size_bytes"], len(plan["passed_over"])) == (3, expected_bytes, 2)


def test_an_s3_prefix_is_listed_for_indexing_in_place():
    with run_s3_server() as bucket:
        for key in ("2024/a.mp4", "2024/deep/b.mkv", "2024/c.txt", "2024-old/d.mp4"):
            bucket.store.put(key, b"12345")
        arguments = ("add", f"{bucket.url}/2024/", "--in-place", "--dry-run")
        process = CommandProcess(*arguments, env=build_environment() | bucket.environment)
        assert process.popen.wait() == 0

    assert "2 videos, 10 bytes." in process.output


def test_add_walks_directories_and_reports_skipped_files(service, add_result):
    videos = {
        (video["genre"], video["filename"], video["status"])
        for video in service.api.iterate_videos()
    }

    assert add_result.returncode == 0
    assert "3 added, 0 already there, 0 failed." in add_result.stdout
    assert "notes.txt, ._goal.mp4" in add_result.stderr
    assert videos >= {
        ("sports", "goal.mp4", "ready"),
        ("sports", "clip.MOV", "ready"),
        ("cooking", "clip.MOV", "ready"),
    }


def test_known_files_are_not_uploaded_again(service, run_cli, video_directory, add_result):
    initial_upload_count = count_received_uploads(service)

    result = run_cli("add", video_directory)

    assert "0 added, 3 already there, 0 failed." in result.stdout
    assert count_received_uploads(service) == initial_upload_count >= 3


def test_labels_apply_to_files_known_under_another_name(
    service, run_cli, video_directory, add_result, tmp_path
):
    renamed_path = shutil.copy(video_directory / "sports/goal.mp4", tmp_path / "final, cut.mp4")
    csv_path = tmp_path / "labels.csv"
    csv_path.write_text(
        "My labels\nFile;Tags\nfinal, cut.mp4;goal|crowd\n\ncooking/clip.MOV;pan\n"
        "clip.MOV;ambiguous\nmissing.mp4;unmatched\n"
    )
    paths = [renamed_path, *video_directory.glob("*/clip.MOV")]

    summary = json.loads(run_cli("add", *paths, "--labels", csv_path, "--json").stdout)

    labels = {
        (video["genre"], video["filename"]): video["labels"]
        for video in service.api.iterate_videos()
    }
    assert labels["sports", "goal.mp4"] == ["goal", "crowd"]
    assert labels["cooking", "clip.MOV"] == ["pan"]
    assert labels["sports", "clip.MOV"] == []
    assert [item["row"] for item in summary["labels"]["unmatched"]] == [6, 7]


def test_an_invalid_csv_fails_before_any_upload(service, run_cli, add_result, tmp_path):
    csv_path = tmp_path / "labels.csv"
    csv_path.write_text('file,genre\nnew.mp4,sports\n"unclosed.mp4,news\n')
    initial_upload_count = count_received_uploads(service)

    result = run_cli("add", write_one_shot_video(tmp_path / "new.mp4", 10), "--labels", csv_path)

    assert_one_line_error(result, "Row 3 cannot be parsed")
    assert count_received_uploads(service) == initial_upload_count


def test_failed_files_are_listed_and_the_exit_status_is_1(
    run_cli, video_directory, add_result, tmp_path
):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / f"{MARKUP_AND_ESCAPE_TEXT}\udcff.mp4").write_text("Text with a video suffix.")

    result = run_cli("add", tmp_path, video_directory / "cooking")

    assert result.returncode == 1
    assert "empty.mp4 (empty_file)" in result.stdout
    assert r"[bold]:dog:\x1b[2J\udcff.mp4 (not_a_video)" in result.stdout
    assert "0 added, 1 already there, 2 failed." in result.stdout


def test_in_place_stores_no_copy_and_is_limited_to_the_source_roots(
    service, run_cli, root_directory, video_directory, add_result
):
    (root_directory / "sources").mkdir()
    source_path = write_one_shot_video(root_directory / "sources/100% #1.mp4", 7)

    result = run_cli("add", source_path, video_directory / "cooking", "--in-place", "--json")

    allowed_item, forbidden_item = json.loads(result.stdout)["items"]
    video = allowed_item["video"]
    assert (video["status"], video["source_url"]) == ("ready", source_path.as_uri())
    stored_contents = [path.read_bytes() for path in service.list_stored_files()]
    assert source_path.read_bytes() not in stored_contents
    assert forbidden_item["error"]["code"] == "source_not_allowed"


def test_ctrl_c_prints_a_summary_and_indexing_continues(service, add_result, tmp_path):
    path = write_one_shot_video(tmp_path / "interrupted.mp4", 8)
    environment = build_environment(url=service.api.base_url, api_key=API_KEY)
    # A shell's background job ignores SIGINT, and a child process would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with service.pause_worker("ingest"):
        process = CommandProcess("add", path, env=environment)
        (video,) = wait_until(lambda: service.api.get_json("/videos", status="queued")["items"])
        process.popen.send_signal(signal.SIGINT)
        assert process.popen.wait() == 128 + signal.SIGINT

    assert "already there, 0 failed." in process.output
    assert "Traceback" not in process.output
    assert service.api.wait_for_video(video)["status"] == "ready"


def test_similar_takes_an_id_or_a_file_and_prints_the_api_response(
    service, run_cli, video_directory, goal_video
):
    def list_distances(response):
        return [(item["video"]["id"], item["distance"]) for item in response["items"]]

    expected = list_distances(service.api.get_json(f"/videos/{goal_video['id']}/similar", limit=2))

    for argument in (goal_video["id"], video_directory / "sports/goal.mp4"):
        result = run_cli("similar", argument, "--limit", 2, "--json")
        assert list_distances(json.loads(result.stdout)) == expected
    assert len(expected) == 2


def test_tables_escape_titles(service, run_cli, goal_video):
    (cooking_video,) = service.api.get_json("/videos", genre="cooking")["items"]
    changes = {"title": MARKUP_AND_ESCAPE_TEXT}
    service.api.patch(f"/videos/{cooking_video['id']}", json=changes).raise_for_status()

    for arguments in (("similar", goal_video["id"]), ("search", "colored", "discs")):
        output = run_cli(*arguments, "--genre", "cooking").stdout
        assert cooking_video["id"] in output
        assert goal_video["id"] not in output
        assert r"[bold]:dog:\x1b[2J" in output


def test_category_and_evaluate_print_the_api_values(service, run_cli, goal_video):
    service.api.wait_until_idle()
    expected_genre = service.api.get_json(f"/videos/{goal_video['id']}/category")["genre"]
    expected_chance = service.api.get_json("/evaluation")["chance"]

    assert run_cli("category", goal_video["id"]).stdout.startswith(f"Genre: {expected_genre} (")
    assert f"{expected_chance:.3f}" in run_cli("evaluate").stdout


def test_a_query_never_uploads_a_file(service, run_cli, add_result, tmp_path):
    initial_upload_count = count_received_uploads(service)

    result = run_cli("similar", write_one_shot_video(tmp_path / "unknown.mp4", 9))

    assert_one_line_error(result, "is not in the library", "videotovecs add")
    assert count_received_uploads(service) == initial_upload_count


def test_error_responses_are_printed_as_one_line(service, run_cli):
    assert_one_line_error(run_cli("category", "v0"), "There is no video 'v0'")
    assert_one_line_error(run_cli("category", "typo.mp4"), "There is no file typo.mp4")
    assert_one_line_error(service.run_cli("search", "dog"), "VIDEOTOVECS_API_KEY")
    assert_one_line_error(service.run_cli("reindex", api_key=READ_KEY), "may only read")


def test_doctor_finds_a_running_serve_by_its_data_directory(service):
    result = run_command("doctor", "--data-dir", service.data_dir, "--json")

    expected_names = ["database", "broker", "storage", "models", "device", "workers"]
    checks = [(item["name"], item["ok"]) for item in json.loads(result.stdout)["items"]]
    assert checks == [(name, True) for name in expected_names]
    assert result.returncode == 0


def test_doctor_prints_a_remedy_for_each_failure(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (tmp_path / "file").touch()

    result = run_command(
        "doctor",
        data_dir=tmp_path,
        database_url=f"postgresql://user:secret@/db?host={tmp_path}",
        broker_url=f"redis+socket://{tmp_path}/valkey",
        storage_url=tmp_path / "file/directory",
        cache_dir=tmp_path / "cache",
        device="cuda",
    )

    remedies = ["_DATABASE_URL", "_BROKER_URL", "_STORAGE_URL", "videotovecs fetch", "_DEVICE=cpu"]
    assert result.returncode == 1
    for line, remedy in zip(result.stdout.splitlines(), remedies, strict=True):
        assert line.startswith("FAILED")
        assert remedy in line
    assert "secret" not in result.stdout + result.stderr
