"""Starts and supervises the processes of `videotovecs serve` and `videotovecs worker`."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import httpx

from videotovecs.db.session import Database
from videotovecs.db.states import QueueName
from videotovecs.exceptions import SetupError
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.network import check_bind_address
from videotovecs.services.bootstrap import check_library, migrate_library
from videotovecs.services.health import STANDALONE_VARIABLE
from videotovecs.services.jobs.recovery import deregister_all_workers
from videotovecs.settings import Settings
from videotovecs.standalone.local_servers import run_local_servers
from videotovecs.standalone.supervisor import ProcessSpec, Supervisor, spawn_process

_MAX_STARTUP_RESTARTS = 5
"""In total for all processes, before `/ready` first succeeds."""
_LOOPBACK_BY_WILDCARD_HOST = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_BANNER = """
VideoToVecs is ready at {url}
The library is in {data_dir}. Ctrl-C stops it.

Open that address in a browser, or add videos with `{runner}videotovecs add DIRECTORY`, or:

  curl{auth_option} -F file=@clip.mp4 '{url}/videos?wait=600'
  curl{auth_option} {url}/videos/ID/similar
  curl{auth_option} {url}/videos/ID/category
"""


def run_all_processes(settings: Settings, host: str, port: int) -> None:
    """Run the local servers, the workers and the API until a termination signal arrives."""
    check_bind_address(settings, host, port)
    with run_local_servers(settings, prewarm_cache=True) as (supervisor, server_settings):
        _prepare_library(server_settings, is_local_database=settings.database_url is None)
        for spec in _build_worker_specs(server_settings, list(QueueName)):
            supervisor.start_process(spec)
        api_arguments = ["videotovecs.cli", "api", "--host", host, "--port", str(port)]
        supervisor.start_process(_build_python_spec("The API", api_arguments, server_settings))
        url = _build_local_url(host, port)
        with httpx.Client(base_url=url, trust_env=False) as client:
            supervisor.supervise_until(lambda: _is_api_ready(client), _MAX_STARTUP_RESTARTS)
        _print_banner(settings, url)
        supervisor.supervise_forever()


def run_workers(settings: Settings, queues: Sequence[str]) -> None:
    if not queues or set(queues) - set(QueueName):
        raise SetupError(f"--queues takes one or more of {','.join(QueueName)}.")
    if set(queues) == {QueueName.LEARNING}:
        os.environ[STANDALONE_VARIABLE] = "1"
    with Supervisor() as supervisor:
        for spec in _build_worker_specs(settings, queues):
            supervisor.start_process(spec)
        supervisor.supervise_forever()


def build_child_environment(settings: Settings) -> dict[str, str]:
    overrides = {
        "VIDEOTOVECS_DATA_DIR": str(settings.data_dir),
        "VIDEOTOVECS_DATABASE_URL": settings.database_url or "",
        "VIDEOTOVECS_BROKER_URL": settings.broker_url or "",
    }
    if sys.dont_write_bytecode and not Path(httpx.__cached__).exists():  # type: ignore[attr-defined]
        # Without cached bytecode, compiling the imports doubles the startup time.
        prefix = str(settings.cache_dir / "bytecode")
        overrides |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": prefix}
    # OpenMP and OpenBLAS otherwise start one thread per host CPU, whatever the cgroup quota.
    return {"OMP_NUM_THREADS": str(settings.thread_count), **os.environ, **overrides}


def _prepare_library(settings: Settings, *, is_local_database: bool) -> None:
    with closing(Database.from_settings(settings)) as database:
        migrate_library(database, settings)
        active_profile, *_ = check_library(database, settings)
        ModelCache.from_settings(settings).fetch_models(active_profile)
        if is_local_database:  # It has just started, so every registered worker is dead.
            with database.write() as uow:
                deregister_all_workers(uow)


def _build_worker_specs(settings: Settings, queues: Sequence[str]) -> list[ProcessSpec]:
    queues_by_process_name = {
        "The indexing worker": [queue for queue in queues if queue != QueueName.LEARNING],
        "The learning worker": [queue for queue in queues if queue == QueueName.LEARNING],
    }
    return [
        _build_python_spec(name, ["videotovecs_worker", *process_queues], settings)
        for name, process_queues in queues_by_process_name.items()
        if process_queues
    ]


def _build_python_spec(name: str, module_arguments: list[str], settings: Settings) -> ProcessSpec:
    # -P: a file in the working directory must not shadow a module.
    command = [sys.executable, "-P", "-m", *module_arguments]
    environment = build_child_environment(settings)
    return ProcessSpec(name, lambda: spawn_process(command, env=environment))


def _build_local_url(host: str, port: int) -> str:
    local_host = _LOOPBACK_BY_WILDCARD_HOST.get(host, host)
    return f"http://[{local_host}]:{port}" if ":" in local_host else f"http://{local_host}:{port}"


def _is_api_ready(client: httpx.Client) -> bool:
    try:
        return client.get("/ready").is_success
    except httpx.TransportError:
        return False


def _print_banner(settings: Settings, url: str) -> None:
    banner = _BANNER.format(
        url=url,
        data_dir=settings.data_dir,
        auth_option=" -H 'Authorization: Bearer KEY'" if settings.api_keys else "",
        runner="uv run " if "UV" in os.environ else "",
    )
    print(banner, flush=True)
