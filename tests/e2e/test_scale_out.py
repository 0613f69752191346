"""The compose file's own commands and variables, as processes that share no directory."""

import re
import signal
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.support.api_client import ServiceClient
from tests.support.polling import wait_until
from tests.support.processes import (
    CommandProcess,
    build_environment,
    filter_running,
    find_free_port,
    run_command,
)
from tests.support.s3_server import run_s3_server
from tests.support.service_harness import execute_sql
from tests.support.synthetic_frames import generate_shot
from tests.support.video_writer import write_video

pytestmark = pytest.mark.slow

REPOSITORY_ROOT = Path(__file__).parents[2]
VIDEO_COUNT = 40
API_KEY = "a-key-for-this-test"
INDEXING_TIMEOUT_S = 600


class ComposeLoader(yaml.SafeLoader):
    pass


ComposeLoader.add_constructor("!reset", lambda *_: None)


def load_compose_service(name, file="docker-compose.yml"):
    return yaml.load((REPOSITORY_ROOT / file).read_text(), ComposeLoader)["services"].get(name, {})


def interpolate_variables(text, dotenv):
    def resolve_variable(match):
        name, operator, default = match.groups()
        return dotenv[name] if operator == "?" else dotenv.get(name, default)

    return re.sub(r"\$\{(\w+):([-?])(.*?)\}", resolve_variable, text)


class Deployment:
    """Each container is a process with its own data directory, and the test servers' URLs."""

    def __init__(self, stack, settings, bucket):
        self._stack, self.settings, self.bucket = stack, settings, bucket
        self._dotenv = bucket.environment | {
            "VIDEOTOVECS_API_KEYS": API_KEY,
            "POSTGRES_PASSWORD": "unused",
            "VALKEY_PASSWORD": "unused",
            "VIDEOTOVECS_STORAGE_URL": bucket.url,
            "VIDEOTOVECS_DETECTOR": "detr",
            "VIDEOTOVECS_THREADS": "1",
        }

    def start_container(self, name, *extra_arguments, gpu=False):
        variables = load_compose_service(name)["environment"]
        if not gpu:
            variables |= load_compose_service(name, "docker-compose.cpu.yml").get("environment", {})
        env = (
            build_environment(data_dir=self.settings.data_dir / f"{name}-{find_free_port()}")
            | self._dotenv
        )
        env |= {key: interpolate_variables(text, self._dotenv) for key, text in variables.items()}
        assert "@postgres/" in env["VIDEOTOVECS_DATABASE_URL"]
        assert "@valkey/" in env["VIDEOTOVECS_BROKER_URL"]
        env["VIDEOTOVECS_DATABASE_URL"] = self.settings.database_url
        env["VIDEOTOVECS_BROKER_URL"] = self.settings.broker_url
        env["CUDA_VISIBLE_DEVICES"] = ""
        process = CommandProcess(*load_compose_service(name)["command"], *extra_arguments, env=env)
        self._stack.callback(process.stop)
        return process

    def start_api(self):
        port = find_free_port()
        self.start_container("api", "--host", "127.0.0.1", "--port", port)
        return ServiceClient(port, API_KEY)

    def execute_sql(self, statement, *parameters):
        return execute_sql(self.settings.database_url, statement, parameters)


@pytest.fixture(scope="module")
def deployment(servers):
    with (
        run_s3_server() as bucket,
        servers.create_library(migrated=False) as settings,
        ExitStack() as stack,
    ):
        deployment = Deployment(stack, settings, bucket)
        migrate = deployment.start_container("migrate")
        assert migrate.popen.wait() == 0, migrate.output
        yield deployment


def list_indexing_worker_ids(api):
    return {
        worker["id"] for worker in api.get_json("/stats")["workers"] if "ingest" in worker["queues"]
    }


def fetch_responses(api, video_id):
    paths = ("", "/shots", "/category", "/similar", "/similar?metric=dffm")
    bodies = [api.get(f"/videos/{video_id}{path}").raise_for_status().text for path in paths]
    return [re.sub(r'\?expires=[^"]*', "", body) for body in bodies]


def test_a_new_library_under_compose_uses_retinanet():
    for name in ("migrate", "api", "worker"):
        assert (
            interpolate_variables(
                load_compose_service(name)["environment"]["VIDEOTOVECS_DETECTOR"], {}
            )
            == "retinanet"
        )


def test_the_gpu_worker_exits_with_the_cause_when_cuda_does_not_load(deployment):
    worker = deployment.start_container("worker", gpu=True)

    assert worker.popen.wait() != 0
    assert "Error: CUDA does not load: " in worker.output
    assert "Traceback" not in worker.output
    assert deployment.execute_sql("SELECT id FROM workers WHERE 'ingest' = ANY(queues)") == []


def test_two_apis_and_two_workers_index_each_video_once_though_one_is_killed(deployment, tmp_path):
    apis = first_api, second_api = deployment.start_api(), deployment.start_api()
    killed_worker = deployment.start_container("worker")
    paths = [
        write_video(tmp_path / f"{seed}.mp4", generate_shot(seed, 1)) for seed in range(VIDEO_COUNT)
    ]
    wait_until(lambda: all(api.get("/ready").is_success for api in apis), INDEXING_TIMEOUT_S)
    (killed_worker_id,) = list_indexing_worker_ids(first_api)
    deployment.start_container("worker")
    wait_until(lambda: len(list_indexing_worker_ids(first_api)) == 2, INDEXING_TIMEOUT_S)
    assert run_command("heartbeat", database_url=deployment.settings.database_url).returncode == 0

    video_ids = [
        apis[index % 2].upload_video(path, wait=0).json()["id"] for index, path in enumerate(paths)
    ]
    wait_until(
        lambda: first_api.get_json("/stats")["videos"]["ready"] >= VIDEO_COUNT / 4,
        INDEXING_TIMEOUT_S,
    )
    process_tree = killed_worker.list_process_tree()
    killed_worker.popen.send_signal(signal.SIGKILL)
    wait_until(lambda: not filter_running(process_tree))
    abandoned_jobs = deployment.execute_sql(
        "SELECT video_pk FROM jobs WHERE worker_id = %s", killed_worker_id
    )
    first_api.wait_until_idle(INDEXING_TIMEOUT_S)

    assert abandoned_jobs
    assert [video["status"] for video in second_api.iterate_videos()] == ["ready"] * VIDEO_COUNT
    events = first_api.get_json("/events")["items"]
    assert Counter(
        event["video_id"] for event in events if event["type"] == "video.ready"
    ) == Counter(video_ids)
    assert killed_worker_id not in list_indexing_worker_ids(second_api)
    assert second_api.get(f"/videos/{video_ids[0]}/file").content == paths[0].read_bytes()
    for video_id in video_ids[::8]:
        assert fetch_responses(first_api, video_id) == fetch_responses(second_api, video_id)

    nearest_id = second_api.get_json(f"/videos/{video_ids[0]}/similar")["items"][0]["video"]["id"]
    ((storage_key,),) = deployment.execute_sql(
        "SELECT storage_key FROM videos WHERE id = %s", nearest_id
    )
    assert storage_key in deployment.bucket.list_keys()
    first_api.delete(f"/videos/{nearest_id}").raise_for_status()
    results_after_deletion = [
        api.get_json(f"/videos/{video_ids[0]}/similar")["items"] for api in (second_api, first_api)
    ]

    second_ranking, first_ranking = [
        [(item["video"]["id"], item["distance"]) for item in items]
        for items in results_after_deletion
    ]
    assert first_ranking == second_ranking
    assert nearest_id not in dict(second_ranking)
    assert second_api.get(f"/videos/{nearest_id}").status_code == 404
    assert storage_key not in deployment.bucket.list_keys()
