"""The package as users install it: outside the checkout, without the project's pins."""

import ast
import json
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image

from tests.support.processes import build_environment, create_temporary_directory
from tests.support.service_harness import ServeProcess
from tests.support.synthetic_frames import FPS
from tests.support.video_fixtures import create_unique_video
from tests.support.video_writer import write_video

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
REQUIREMENTS = [Requirement(text) for text in PYPROJECT["project"]["dependencies"]]
PACKAGE_DIRECTORIES = [
    ROOT / path for path in PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
]


def iterate_imported_packages():
    for directory in PACKAGE_DIRECTORIES:
        for path in directory.rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and node.level == 0:
                    yield node.module.partition(".")[0]


def test_every_imported_package_is_a_declared_dependency():
    declared = {canonicalize_name(requirement.name) for requirement in REQUIREMENTS}
    own_packages = {directory.name for directory in PACKAGE_DIRECTORIES}
    third_party = set(iterate_imported_packages()) - own_packages - sys.stdlib_module_names
    distributions = packages_distributions()
    undeclared = {
        package
        for package in third_party
        if declared.isdisjoint(map(canonicalize_name, distributions.get(package, [package])))
    }
    assert not undeclared


def test_python_and_every_dependency_have_an_upper_bound():
    python = Requirement("python" + PYPROJECT["project"]["requires-python"])
    unbounded = [
        requirement.name
        for requirement in (python, *REQUIREMENTS)
        if not any(clause.operator in ("<", "<=", "==") for clause in requirement.specifier)
    ]
    assert not unbounded


@pytest.fixture(scope="module")
def virtual_environment(tmp_path_factory):
    """The wheel with the newest dependencies that its metadata allows."""
    if shutil.which("uv") is None:
        pytest.skip("needs uv")
    directory = tmp_path_factory.mktemp("install")

    def run_uv(*arguments):
        subprocess.run(["uv", "--quiet", *arguments], cwd=directory, check=True)

    run_uv("build", "--wheel", "--out-dir", directory, ROOT)
    run_uv("venv", "--python", sys.executable, "my env")
    run_uv("pip", "install", "--python", "my env", *directory.glob("*.whl"))
    return directory / "my env"


@pytest.fixture(scope="module")
def service(virtual_environment):
    with create_temporary_directory() as directory:
        service = ServeProcess(directory / "my videos")
        service.executable = virtual_environment / "bin/videotovecs"
        service.extra_environment = {"PYTHONPATH": ""}
        with service:
            yield service


@pytest.fixture(scope="module")
def run_cli(service):
    def run(*arguments):
        variables = build_environment(url=service.api.base_url, data_dir=service.data_dir)
        output = subprocess.check_output(
            [service.executable, *arguments, "--json"],
            env=variables | service.extra_environment,
            cwd="/",
            timeout=600,
        )
        return json.loads(output)

    return run


@pytest.fixture(scope="module")
def video_ids(service, run_cli, tmp_path_factory):
    """One video from the API and one from the CLI."""
    directory = tmp_path_factory.mktemp("clips")
    # The screenshot shows people. ConvPool runs only on detected objects.
    with Image.open(ROOT / "docs/dashboard.jpg") as screenshot:
        frame = np.array(screenshot.convert("RGB").resize((960, 720)))
    first = service.api.add_video(write_video(directory / "people.mp4", [frame] * FPS))["id"]
    run_cli("add", create_unique_video(directory))
    [second] = {video["id"] for video in service.api.iterate_videos(status="ready")} - {first}
    return first, second


def test_the_wheel_installs_only_our_packages_and_no_pytorch(virtual_environment):
    installed = {path.name for path in virtual_environment.glob("lib/*/site-packages/*")}
    assert {directory.name for directory in PACKAGE_DIRECTORIES} <= installed
    assert not installed & {"app", "worker", "migrations", "tests", "torch"}


def test_the_api_uses_every_model(service, video_ids):
    api, (first, second) = service.api, video_ids
    [vectors] = api.get_json(f"/videos/{first}/features")["keyframes"]
    assert all(any(vectors[name]) for name in ("ov", "convpv", "scene"))
    assert api.get_json(f"/videos/{first}/similar")["items"][0]["video"]["id"] == second
    assert api.get_json(f"/videos/{first}/category")["source"] == "zero_shot"
    assert len(api.get_json("/search", q="a red circle")["items"]) == 2

    [shot] = api.get_json(f"/videos/{first}/shots")["items"]
    image = api.get(shot["keyframes"][0]["image_url"]).raise_for_status().content
    matches = api.post("/search", files={"file": image}).raise_for_status().json()["items"]
    assert matches[0]["video"]["id"] == first

    api.patch(f"/videos/{first}", json={"genre": "pottery"}).raise_for_status()
    assert "pottery" in [genre["name"] for genre in api.get_json("/genres")["items"]]


def test_the_dashboard_serves_its_pages_and_assets(service, video_ids):
    pages = ["/", "/docs", "/ui/search?q=circle", "/ui/clusters", "/ui/models", "/ui/status"]
    asset_paths = set()
    for page in (*pages, f"/ui/videos/{video_ids[0]}"):
        html = service.api.get(page).raise_for_status().text
        assert "VideoToVecs" in html
        asset_paths.update(re.findall(r'(?:src|href)="(/[^"]+\.(?:css|js)\b[^"]*)"', html))
    assert asset_paths
    for path in asset_paths:
        assert service.api.get(path).raise_for_status().content


def test_the_cli_queries_checks_and_backs_up(run_cli, video_ids, tmp_path):
    first, second = video_ids
    assert run_cli("similar", first)["items"][0]["video"]["id"] == second
    assert run_cli("category", first)["genre"]
    assert len(run_cli("search", "a blue square")["items"]) == 2
    assert all(finding["ok"] for finding in run_cli("doctor")["items"])
    assert run_cli("backup", tmp_path / "library.zip")["videos"] == 2
