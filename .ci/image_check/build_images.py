"""The steps that need a network: building the images and downloading the models."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from compose import DEPLOYMENT_VARIABLES, ROOT, WEIGHTS_DIRECTORY, load_services
from containers import create_container

BUNDLED_WEIGHTS_IMAGE = "localhost/worker-with-bundled-weights"


def build_image(context, target, build_arguments, *options):
    print(f"Building {target} with {build_arguments}", flush=True)
    uv_cache = subprocess.check_output(["uv", "cache", "dir"], text=True).strip()
    command = ["buildah", "build", "--pull-never", f"--target={target}", *options]
    command += [f"--volume={uv_cache}:/uv-cache", "--build-arg=BASE_IMAGE=localhost/base"]
    command += [f"--build-arg={name}={value}" for name, value in build_arguments.items()]
    result = subprocess.run(
        [*command, context], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if result.returncode:
        sys.exit(f"{result.stdout}\nThe target {target} failed to build.")


def build_compose_images():
    for deployment in DEPLOYMENT_VARIABLES:
        services = load_services(deployment).values()
        builds = {service["image"]: service["build"] for service in services if "build" in service}
        for image, build in builds.items():
            build_image(build["context"], build["target"], build.get("args", {}), f"--tag={image}")


def convert_seeded_weights():
    """Run the conversion stage on seeded weights, in place of torchvision's download."""
    with tempfile.NamedTemporaryFile(dir=ROOT, prefix="seeded-", suffix=".pth") as source:
        subprocess.run(
            [sys.executable, "-m", "tests.support.seeded_retinanet", source.name], check=True
        )
        build_arguments = {"RETINANET_SOURCE": Path(source.name).name}
        build_image(ROOT, "retinanet", build_arguments, f"--output={WEIGHTS_DIRECTORY}")
        build_image(ROOT, "worker-cpu", build_arguments, f"--tag={BUNDLED_WEIGHTS_IMAGE}")
    WEIGHTS_DIRECTORY.chmod(0o755)


def download_models():
    services = load_services("detr")
    hub_variables = {name: value for name, value in os.environ.items() if name.startswith("HF_")}
    services["worker"]["environment"] |= hub_variables
    with create_container({"worker": services["worker"]}, "worker", "detr") as worker:
        print(worker.execute("videotovecs", "fetch"))


if __name__ == "__main__":
    build_compose_images()
    convert_seeded_weights()
    download_models()
