"""The built images against real Postgres and Valkey. `.ci/images` builds them and runs this."""

import io
import os
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from build_images import BUNDLED_WEIGHTS_IMAGE
from compose import API_KEY, WORK_DIRECTORY, load_services
from containers import create_container

SERVER_BINARIES = WORK_DIRECTORY / "servers/bin"
SERVER_USER = "nobody"
CLIP_NAMES = ("friday.mp4", "bottle-detection.mp4", "car-detection.mp4")
DASHBOARD_PATHS = ("/", "/ui/clusters", "/ui/models", "/ui/status", "/docs")


def wait_until(condition, processes=(), timeout_s=600):
    deadline = time.monotonic() + timeout_s
    while True:
        with suppress(httpx.TransportError):
            if result := condition():
                return result
        for process in processes:
            assert process.poll() is None, f"Exited with {process.returncode}: {process.args}"
        assert time.monotonic() < deadline, f"The condition is still false after {timeout_s} s."
        time.sleep(0.5)


@contextmanager
def start_process(command, **options):
    process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            parent = psutil.Process(process.pid)
            processes = [parent, *parent.children(recursive=True)]
            for member in processes:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            psutil.wait_procs(processes, timeout=10)


@contextmanager
def start_servers(services, deployment):
    """conda-forge's Postgres and Valkey, with the compose file's commands and credentials."""
    postgres, valkey = services["postgres"], services["valkey"]
    directory = WORK_DIRECTORY / f"{deployment}-servers"
    directory.mkdir()
    shutil.chown(directory, SERVER_USER)
    user, password = (postgres["environment"][f"POSTGRES_{key}"] for key in ("USER", "PASSWORD"))
    (directory / "password").write_text(password)
    environment = valkey["environment"] | {
        "PATH": f"{SERVER_BINARIES}:{os.defpath}",
        "PGDATA": str(directory / "data"),
        "PGHOST": "127.0.0.1",
        "PGUSER": user,
        "PGPASSWORD": password,
    }
    options = {"user": SERVER_USER, "cwd": directory, "env": environment}

    def is_healthy(service):
        form, *arguments = service["healthcheck"]["test"]
        return subprocess.run(arguments, shell=form == "CMD-SHELL", **options).returncode == 0

    initdb = ["initdb", "-U", user, "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "-N"]
    subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **options)
    # No Unix socket and no System V segment: they would outlive the killed server.
    isolation = ["--unix_socket_directories=", "--dynamic_shared_memory_type=mmap"]
    with (
        start_process([*postgres["command"], *isolation], **options) as postgres_process,
        start_process(valkey["command"], **options) as valkey_process,
    ):
        processes = (postgres_process, valkey_process)
        wait_until(lambda: is_healthy(postgres) and is_healthy(valkey), processes)
        subprocess.run(["createdb", user], check=True, **options)
        yield


@contextmanager
def start_migrated_servers(deployment):
    services = load_services(deployment)
    with start_servers(services, deployment):
        with create_container(services, "migrate", deployment) as migrate:
            subprocess.run(migrate.get_service_command(), check=True, timeout=600)
        yield services


@pytest.fixture(scope="module")
def clip_paths():
    data_directory = os.environ.get("VIDEOTOVECS_TEST_DATA")
    if not data_directory:
        pytest.skip("VIDEOTOVECS_TEST_DATA is not set")
    return [Path(data_directory, "clips", name) for name in CLIP_NAMES]


@pytest.mark.parametrize("detector", ["detr", "retinanet"])
def test_api_and_cpu_worker_index_clips_and_answer_queries(detector, clip_paths):
    with ExitStack() as stack:
        services = stack.enter_context(start_migrated_servers(detector))
        api, worker = (
            stack.enter_context(create_container(services, name, detector))
            for name in ("api", "worker")
        )
        processes = [
            stack.enter_context(start_process(container.get_service_command()))
            for container in (api, worker)
        ]
        [port] = services["api"]["ports"]
        client = stack.enter_context(
            httpx.Client(
                base_url=f"http://127.0.0.1:{port['target']}",
                headers={"Authorization": f"Bearer {API_KEY}"},
                timeout=660,
                trust_env=False,
            )
        )
        wait_until(lambda: client.get("/ready").is_success, processes)

        for container in (api, worker):
            assert container.execute("id", "-u").strip() == "10001"
            assert container.run_health_check() == 0
        assert get_json(client, "/stats")["profile"].startswith(f"{detector}-")
        video_ids = [upload_video(client, path) for path in clip_paths]
        check_queries(client, video_ids)
        if detector == "detr":
            check_learning(client, video_ids)
            check_dashboard(client, video_ids)
            check_maintenance_commands(api, worker)


def get_json(client, path, **parameters):
    return client.get(path, params=parameters).raise_for_status().json()


def upload_video(client, path):
    with path.open("rb") as file:
        response = client.post("/videos", params={"wait": 600}, files={"file": file})
    video = response.raise_for_status().json()
    assert video["status"] == "ready", video
    return video["id"]


def check_queries(client, video_ids):
    _, bottle_id, car_id = video_ids
    neighbors = get_json(client, f"/videos/{car_id}/similar")["items"]
    assert {item["video"]["id"] for item in neighbors} == set(video_ids) - {car_id}
    assert get_json(client, f"/videos/{car_id}/category")["source"] == "zero_shot"
    for query, expected_id in (("cars on asphalt", car_id), ("water bottles", bottle_id)):
        assert get_json(client, "/search", q=query)["items"][0]["video"]["id"] == expected_id

    shots = get_json(client, f"/videos/{bottle_id}/shots")["items"]
    keyframes = [keyframe for shot in shots for keyframe in shot["keyframes"]]
    assert any(keyframe["objects"] for keyframe in keyframes)
    image = client.get(keyframes[0]["image_url"]).raise_for_status().content
    response = client.post("/search", files={"file": io.BytesIO(image)}).raise_for_status()
    assert response.json()["items"][0]["video"]["id"] == bottle_id


def check_learning(client, video_ids):
    """The worker trains and clusters with libraries that the API image does not contain."""
    for video_id, genre in zip(video_ids, ("drama", "laboratory", "traffic"), strict=True):
        client.patch(f"/videos/{video_id}", json={"genre": genre}).raise_for_status()
    for path, body in (("/classifiers", {"method": "random_forest"}), ("/clusterings", {"k": 2})):
        run_id = client.post(path, json=body).raise_for_status().json()["id"]
        assert get_json(client, f"{path}/{run_id}", wait=600)["status"] == "ready"
    category = get_json(client, f"/videos/{video_ids[0]}/category")
    assert category["source"] != "zero_shot"
    assert len(get_json(client, "/clusters")["items"]) == 2
    assert get_json(client, "/evaluation")["videos"] == len(video_ids)


def check_dashboard(client, video_ids):
    for path in (*DASHBOARD_PATHS, f"/ui/videos/{video_ids[0]}"):
        assert "VideoToVecs" in client.get(path).raise_for_status().text


def check_maintenance_commands(api, worker):
    assert "FAILED" not in worker.execute("videotovecs", "doctor")
    assert "3 videos" in api.execute("videotovecs", "backup", "/tmp/library.zip")


def test_gpu_worker_stops_without_a_gpu():
    if Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has a GPU")
    with (
        start_migrated_servers("gpu") as services,
        create_container(services, "worker", "gpu") as worker,
    ):
        result = subprocess.run(
            worker.get_service_command(), capture_output=True, text=True, timeout=600
        )
    assert result.returncode != 0
    assert "CUDA does not load" in result.stderr
    # The cause is the missing driver, and not a library that is missing from the image.
    assert "CUDA driver version is insufficient" in result.stderr or "libcuda.so" in result.stderr


def test_worker_finds_the_weights_that_the_build_converted():
    services = load_services("retinanet")
    services["worker"]["image"] = BUNDLED_WEIGHTS_IMAGE
    del services["worker"]["environment"]["VIDEOTOVECS_RETINANET_WEIGHTS"]
    with create_container(services, "worker", "retinanet") as worker:
        # Without a network and without PyTorch, `fetch` succeeds only if every model is present.
        assert "The models are in" in worker.execute("videotovecs", "fetch")
