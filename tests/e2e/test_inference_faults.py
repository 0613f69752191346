"""Errors and hangs, injected into the real models of a running service."""

import os
import signal

import pytest

from tests.support.polling import wait_until
from tests.support.processes import (
    CHILD_PROCESS_PATTERNS,
    CommandProcess,
    build_environment,
    create_temporary_directory,
    run_command,
)
from tests.support.service_harness import ServeProcess
from tests.support.synthetic_frames import generate_background
from tests.support.video_fixtures import create_unique_video
from tests.support.video_writer import write_video

pytestmark = pytest.mark.slow

RESTART_TIMEOUT_S = 300

SITECUSTOMIZE = """
import os, pathlib, sys, threading

if "ingest" in sys.orig_argv:
    from videotovecs.inference.feature_extractor import FeatureExtractor

    extract, state = FeatureExtractor.extract, {"is_broken": False}

    def extract_with_faults(self, images):
        fault = pathlib.Path(os.environ["FAULT_FILE"]).read_text()
        has_portrait = any(image.shape[0] > image.shape[1] for image in images)
        # As with CUDA, an error lasts until the process exits.
        state["is_broken"] |= fault == "outage" or (fault == "portrait error" and has_portrait)
        if state["is_broken"]:
            raise RuntimeError("CUDA failure 700: an illegal memory access was encountered")
        if fault == "portrait hang" and has_portrait:
            threading.Event().wait()
        return extract(self, images)

    FeatureExtractor.extract = extract_with_faults
"""


@pytest.fixture(scope="module")
def service():
    with create_temporary_directory() as directory:
        (directory / "sitecustomize.py").write_text(SITECUSTOMIZE)
        service = ServeProcess(directory / "library", lease_s=15, max_attempts=1)
        service.fault_file = directory / "fault"
        service.fault_file.write_text("")
        service.extra_environment = {
            "PYTHONPATH": os.pathsep.join([str(directory), os.environ.get("PYTHONPATH", "")]),
            "FAULT_FILE": str(service.fault_file),
        }
        with service:
            yield service


def upload_portrait_video(service, path, seed):
    write_video(path, [generate_background(seed, 240, 320)] * 12)
    return service.api.upload_video(path, wait=0).json()


def test_an_outage_requeues_the_videos_and_is_reported(service, tmp_path):
    def run_heartbeat_command():
        return run_command("heartbeat", database_url=service.get_settings().database_url).returncode

    assert run_heartbeat_command() == 0
    service.fault_file.write_text("outage")
    videos = [
        service.api.upload_video(create_unique_video(tmp_path), wait=0).json() for _ in range(2)
    ]
    wait_until(lambda: "The inference self-test failed" in service.read_log(), RESTART_TIMEOUT_S)

    assert service.api.get("/ready").status_code == 503
    assert [worker["queues"] for worker in service.api.get_json("/stats")["workers"]] == [
        ["learning"]
    ]
    assert run_heartbeat_command() == 1
    assert "uploads are not indexed" in service.api.get("/ui/status").text
    assert service.execute_sql("SELECT crash_count FROM jobs WHERE queue = 'ingest'") == [
        (0,),
        (0,),
    ]

    service.fault_file.write_text("")
    assert [service.api.wait_for_video(video)["status"] for video in videos] == ["ready", "ready"]
    assert "uploads are not indexed" not in service.api.get("/ui/status").text


def test_a_video_that_always_breaks_inference_is_the_only_one_to_fail(service, tmp_path):
    service.fault_file.write_text("portrait error")
    valid_video = service.api.upload_video(
        create_unique_video(tmp_path, shot_count=3), wait=0
    ).json()
    portrait_video = upload_portrait_video(service, tmp_path / "portrait.mp4", seed=1)
    assert service.api.wait_for_video(portrait_video)["error"]["code"] == "worker_crashed"
    assert service.api.wait_for_video(valid_video)["status"] == "ready"


def test_a_hang_restarts_the_process_and_is_not_counted(service, tmp_path):
    wait_until(lambda: service.api.get("/ready").is_success, RESTART_TIMEOUT_S)
    service.fault_file.write_text("portrait hang")
    video = upload_portrait_video(service, tmp_path / "portrait.mp4", seed=2)
    wait_until(lambda: "No result after 30 s" in service.read_log(), RESTART_TIMEOUT_S)
    service.fault_file.write_text("")
    assert service.api.wait_for_video(video)["status"] == "ready"


def test_heartbeat_accepts_a_worker_that_serves_only_the_learning_queue(service):
    settings = service.get_settings()
    urls = {"database_url": settings.database_url, "broker_url": settings.broker_url}
    env = build_environment(data_dir=service.data_dir, **urls)
    learning_worker, indexing_worker = (
        CommandProcess("worker", "--queues", "learning", env=env),
        None,
    )
    try:
        query = "SELECT count(*) FROM workers WHERE queues = '{learning}'"
        wait_until(lambda: service.execute_sql(query) == [(2,)], RESTART_TIMEOUT_S)
        indexing_worker = service.process.find_child(CHILD_PROCESS_PATTERNS["worker"])
        indexing_worker.send_signal(signal.SIGSTOP)
        wait_until(lambda: service.api.get("/ready").status_code == 503)
        assert run_command("heartbeat", **urls).returncode == 0
    finally:
        learning_worker.stop()
        if indexing_worker is not None:
            indexing_worker.send_signal(signal.SIGCONT)
