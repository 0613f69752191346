"""The deployments under test, as `docker-compose config` resolves them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK_DIRECTORY = Path(os.environ["IMAGE_CHECK_DIRECTORY"])
WEIGHTS_DIRECTORY = WORK_DIRECTORY / "weights"
API_KEY = "image-check-api-key-0123456789abcdef"

SECRETS = {"VIDEOTOVECS_API_KEYS": API_KEY, "POSTGRES_PASSWORD": "p1", "VALKEY_PASSWORD": "p2"}
CPU_FILES = "docker-compose.yml:docker-compose.cpu.yml"
DEPLOYMENT_VARIABLES = {
    "detr": {"COMPOSE_FILE": CPU_FILES, "VIDEOTOVECS_DETECTOR": "detr"},
    "retinanet": {
        "COMPOSE_FILE": CPU_FILES,
        "VIDEOTOVECS_RETINANET_WEIGHTS": "/weights/retinanet.safetensors",
    },
    "gpu": {"VIDEOTOVECS_DETECTOR": "detr"},
}


def load_services(deployment):
    """Write `.env` beside a copy of the compose files, and return the resolved services."""
    project_directory = WORK_DIRECTORY / "projects" / deployment
    project_directory.mkdir(parents=True, exist_ok=True)
    for compose_file in ROOT.glob("docker-compose*.yml"):
        shutil.copy(compose_file, project_directory)
    variables = SECRETS | DEPLOYMENT_VARIABLES[deployment]
    assignments = "".join(f"{name}={value}\n" for name, value in variables.items())
    (project_directory / ".env").write_text((ROOT / ".env.example").read_text() + assignments)
    config = subprocess.check_output(
        [shutil.which("docker-compose"), "config", "--format", "json"],
        cwd=project_directory,
        env={},
    )
    services = json.loads(config)["services"]
    for service in services.values():
        if build := service.get("build"):
            build["context"] = ROOT / Path(build["context"]).relative_to(project_directory)
            service["image"] = f"localhost/{deployment}-{build['target']}"
    return services
