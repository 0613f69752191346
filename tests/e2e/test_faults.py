"""Whichever process is killed, an accepted upload reaches a terminal status exactly once."""

import resource
import signal
import socket
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
import redis

from tests.support.polling import wait_until
from tests.support.processes import CHILD_PROCESS_PATTERNS, filter_running
from tests.support.service_harness import run_fresh_service
from tests.support.video_fixtures import create_unique_video

pytestmark = pytest.mark.slow

RECOVERY_TIMEOUT_S = 240
TERMINAL_EVENT_COUNT_QUERY = """
SELECT count(*)
FROM (SELECT video_id, type FROM events UNION ALL SELECT video_id, type FROM pending_events) e
WHERE video_id = %s AND type ~ 'ready|failed'
"""


@pytest.fixture(scope="module")
def service():
    with run_fresh_service(lease_s=9, max_attempts=2) as service:
        yield service


def find_process(service, name):
    return service.process.find_child(CHILD_PROCESS_PATTERNS[name])


@contextmanager
def suspend_supervisor(service):
    """Within the block, a child process that exits is not restarted."""
    service.process.popen.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        service.process.popen.send_signal(signal.SIGCONT)


def start_indexing(service, path):
    video = service.api.upload_video(path, wait=0).raise_for_status().json()
    wait_until(lambda: service.api.get_json(f"/videos/{video['id']}")["progress"] > 0)
    return video


def wait_for_outcome(service, video):
    """Return the terminal status, and the number of events that report one."""

    def get_terminal_status():
        response = service.api.get(f"/videos/{video['id']}")
        status = response.json()["status"] if response.is_success else None
        return status if status in {"ready", "failed"} else None

    status = wait_until(get_terminal_status, RECOVERY_TIMEOUT_S)
    ((event_count,),) = service.execute_sql(TERMINAL_EVENT_COUNT_QUERY, [video["id"]])
    return status, event_count


def iterate_decoders(service, video):
    ((key,),) = service.execute_sql("SELECT storage_key FROM videos WHERE id = %s", [video["id"]])
    for process in service.process.list_process_tree():
        with suppress(psutil.Error):
            if any(file.path.endswith(key) for file in process.open_files()):
                yield process


@pytest.mark.parametrize("name", CHILD_PROCESS_PATTERNS)
def test_a_killed_process_is_restarted_and_the_video_finishes_once(service, tmp_path, name):
    video = start_indexing(service, create_unique_video(tmp_path, shot_count=6))
    process = find_process(service, name)
    process_tree = [process, *process.children(recursive=True)]
    process.kill()
    assert wait_for_outcome(service, video) == ("ready", 1)
    wait_until(lambda: service.api.get("/ready").is_success)
    wait_until(lambda: not filter_running(process_tree))


def test_work_resumes_after_postgres_and_the_broker_are_killed_together(service, tmp_path):
    paths = [create_unique_video(tmp_path, shot_count=3) for _ in range(6)]
    videos = [service.api.upload_video(path, wait=0).json() for path in paths]
    wait_until(lambda: service.api.get_json("/stats")["queue"]["running"] == 3)
    with suspend_supervisor(service):
        for name in ("broker", "postgres"):
            find_process(service, name).kill()
        time.sleep(2)  # The running jobs finish during the outage.
    assert [wait_for_outcome(service, video) for video in videos] == [("ready", 1)] * 6


def test_serve_restarts_immediately_after_being_killed(service, tmp_path):
    video = start_indexing(service, create_unique_video(tmp_path, shot_count=6))
    process_tree = service.process.list_process_tree()
    service.process.popen.kill()
    service.process.popen.wait()
    service.__enter__()
    assert not filter_running(process_tree)
    assert wait_for_outcome(service, video) == ("ready", 1)


def test_an_upload_is_accepted_while_the_broker_is_down(service, tmp_path):
    with suspend_supervisor(service):
        find_process(service, "broker").kill()
        response = service.api.upload_video(create_unique_video(tmp_path), wait=0)
        assert "broker" in service.api.get("/ready").json()["detail"]
    assert response.status_code == 202
    assert wait_for_outcome(service, response.json()) == ("ready", 1)


def test_a_duplicate_message_gives_one_result(service, tmp_path):
    socket_path = str(service.data_dir / "sockets/valkey")
    with redis.Redis(unix_socket_path=socket_path) as broker, service.pause_worker("ingest"):
        videos = [
            service.api.upload_video(create_unique_video(tmp_path), wait=0).json() for _ in range(3)
        ]
        broker.lpush("ingest", *broker.lrange("ingest", 0, -1) * 3)
    assert [wait_for_outcome(service, video) for video in videos] == [("ready", 1)] * 3


def test_without_postgres_the_api_responds_with_retry_after(service, tmp_path):
    initial_files = service.list_stored_files()
    with suspend_supervisor(service):
        find_process(service, "postgres").send_signal(signal.SIGQUIT)
        wait_until(lambda: service.api.get("/videos").status_code == 503)
        response = service.api.upload_video(create_unique_video(tmp_path), wait=0)
        assert (response.json()["code"], response.headers["retry-after"]) == (
            "database_unavailable",
            "2",
        )
        assert service.api.get("/health").status_code == 200
        assert "database" in service.api.get("/ready").json()["detail"]
    wait_until(lambda: service.api.get("/ready").is_success)
    assert service.list_stored_files() == initial_files


@pytest.mark.parametrize("signal_number", [signal.SIGSEGV, signal.SIGSTOP], ids=["crash", "hang"])
def test_a_file_that_always_stops_the_decoder_is_the_only_one_to_fail(
    service, tmp_path, signal_number
):
    paths = create_unique_video(tmp_path, shot_count=20), create_unique_video(tmp_path)
    crashing_video, valid_video = (service.api.upload_video(path, wait=0).json() for path in paths)

    def signal_decoders():
        for decoder in iterate_decoders(service, crashing_video):
            decoder.send_signal(signal_number)
        return service.api.get_json(f"/videos/{crashing_video['id']}")["error"]

    assert wait_until(signal_decoders)["code"] == "worker_crashed"
    assert wait_for_outcome(service, valid_video) == ("ready", 1)
    assert not list(iterate_decoders(service, crashing_video))


def test_a_worker_that_resumes_after_losing_its_lease_adds_no_second_result(service, tmp_path):
    video = start_indexing(service, create_unique_video(tmp_path, shot_count=6))
    with service.pause_worker("ingest"):
        wait_until(lambda: service.api.get_json(f"/videos/{video['id']}")["status"] == "queued")
    assert wait_for_outcome(service, video) == ("ready", 1)


def test_a_client_that_disconnects_leaves_no_file(service):
    initial_files = service.list_stored_files()
    with socket.create_connection(("127.0.0.1", service.port)) as client:
        headers = b"POST /videos HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n"
        client.sendall(headers + bytes(3_000_000))
        wait_until(lambda: service.list_stored_files() - initial_files)
    wait_until(lambda: service.list_stored_files() <= initial_files)


def test_a_full_disk_is_reported_and_a_retry_succeeds(service, tmp_path):
    path, initial_files = create_unique_video(tmp_path), service.list_stored_files()
    api_process = find_process(service, "api")
    limits = api_process.rlimit(resource.RLIMIT_FSIZE)
    api_process.rlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    response = service.api.upload_video(path)
    api_process.rlimit(resource.RLIMIT_FSIZE, limits)
    assert (response.status_code, response.json()["code"]) == (507, "storage_full")
    assert service.list_stored_files() <= initial_files
    assert service.api.upload_video(path).json()["status"] == "ready"
