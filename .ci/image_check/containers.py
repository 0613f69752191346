"""Running a compose service with buildah."""

import json
import subprocess
from contextlib import contextmanager

from compose import WEIGHTS_DIRECTORY, WORK_DIRECTORY

MODELS_VOLUME = "models"
"""Shared by all deployments, so that the models are downloaded once."""


def run_buildah(*arguments):
    return subprocess.check_output(["buildah", *map(str, arguments)], text=True).strip()


class Container:
    def __init__(self, name, service, deployment):
        self.name, self.service, self.deployment = name, service, deployment
        image = json.loads(run_buildah("inspect", "--type", "image", service["image"]))
        self.image_config = image["Docker"]["config"]

    def get_service_command(self):
        entrypoint = self.service.get("entrypoint") or self.image_config["Entrypoint"]
        return self.get_command(*entrypoint, *self.service["command"])

    def get_command(self, *arguments):
        """The host's command line that runs `arguments` in this container."""
        options = ["--network=host", f"--volume={WEIGHTS_DIRECTORY}:/weights:ro"]
        options += [f"--env={name}={value}" for name, value in self.service["environment"].items()]
        options += [f"--cap-drop={capability}" for capability in self.service["cap_drop"]]
        options += [
            f"--volume={self._ensure_volume(volume)}:{volume['target']}"
            for volume in self.service["volumes"]
        ]
        if user := self.service.get("user"):
            options.append(f"--user={user}")
        return ["buildah", "run", *options, self.name, "--", *map(str, arguments)]

    def execute(self, *arguments):
        return subprocess.check_output(self.get_command(*arguments), text=True, timeout=900)

    def run_health_check(self):
        form, *arguments = self.image_config["Healthcheck"]["Test"]
        assert form == "CMD"
        return subprocess.run(self.get_command(*arguments), timeout=120).returncode

    def _ensure_volume(self, volume):
        """As in Docker, a new volume takes the content and the owner of the image's directory."""
        name = volume["source"]
        scope = "shared" if name == MODELS_VOLUME else self.deployment
        directory = WORK_DIRECTORY / "volumes" / f"{scope}-{name}"
        if not directory.exists():
            directory.parent.mkdir(exist_ok=True)
            image_directory = run_buildah("mount", self.name) + volume["target"]
            subprocess.run(["cp", "--archive", image_directory, directory], check=True)
        return directory


@contextmanager
def create_container(services, service_name, deployment):
    service = services[service_name]
    hosts = [f"--add-host={hostname}:127.0.0.1" for hostname in services]
    name = run_buildah("from", "--pull-never", *hosts, service["image"])
    try:
        yield Container(name, service, deployment)
    finally:
        run_buildah("rm", name)
