"""The public interface as a flat mapping from each element's name to its value.

It is read from a running service, the console script and the source text. Only the settings and
the RetinaNet profile ids need an import from the product.
"""

import ast
import io
import re
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import typer.main
from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import create_temporary_directory
from tests.support.releases.openapi import describe_openapi, describe_schema
from tests.support.service_harness import run_fresh_service
from tests.support.video_fixtures import create_unique_video
from videotovecs.inference.registry import build_default_profile
from videotovecs.settings import Settings

WRITE_KEY, READ_KEY = "write-5d0c7e21b9f4a836", "read-91be04c7d35f62a8"
MACHINE_DEPENDENT_DEFAULTS = {"data_dir", "cache_dir"}


def describe_contract():
    """Return every element but the identifiers that `find_string_literals` is searched for."""
    settings = {"api_keys": WRITE_KEY, "read_keys": READ_KEY, "max_labels": 2, "max_genres": 30}
    with create_temporary_directory() as directory, run_fresh_service(**settings) as service:
        return dict(
            [
                *describe_service(service.api, directory),
                *describe_commands(),
                *describe_settings(),
                *describe_retinanet_profiles(directory),
            ]
        )


def describe_service(api, directory):
    yield from describe_openapi(api.get_json("/openapi.json"))
    yield "path /docs", api.get("/docs").status_code

    ready_video = api.add_video(create_unique_video(directory))
    (directory / "text.mp4").write_text("This is not a video.")
    failed_video = api.upload_video(directory / "text.mp4").json()
    yield "error of a text file", failed_video["error"]["code"]
    yield from describe_error_responses(api, ready_video["id"], failed_video["id"])

    features = api.get(f"/videos/{ready_video['id']}/features", params={"format": "npz"})
    with np.load(io.BytesIO(features.content)) as arrays:
        for name, array in arrays.items():
            yield f"npz array {name}", f"{array.dtype} {array.shape}"

    stats = api.get_json("/stats")
    yield "profile detr", stats["profile"]
    for queue in stats["queue"]["by_name"]:
        yield f"queue {queue}", True

    for family in text_string_to_metric_families(api.get("/metrics").text):
        if family.name.startswith("videotovecs_"):
            yield f"metric {family.name}", family.type
            for sample in family.samples:
                yield f"metric sample {sample.name}", ",".join(sorted(sample.labels))
                for label in sample.labels.keys() & {"queue", "stage"}:
                    yield f"metric sample {sample.name} {label}={sample.labels[label]}", True


def describe_error_responses(api, ready_id, failed_id):
    video_url = f"/videos/{ready_id}"
    many_genres = [{"name": f"genre {number}"} for number in range(31)]
    requests = {
        "wrong key": ("GET /videos", {"headers": {"Authorization": "Bearer wrong"}}),
        "read key": (f"DELETE {video_url}", {"headers": {"Authorization": f"Bearer {READ_KEY}"}}),
        "source outside roots": ("POST /videos", {"json": {"source_url": "file:///absent.mp4"}}),
        "unknown video": ("GET /videos/absent", {}),
        "unknown keyframe": (f"GET {video_url}/keyframes/99", {}),
        "unknown classifier": ("GET /classifiers/absent", {}),
        "unknown clustering": ("GET /clusterings/absent", {}),
        "unknown event cursor": ("GET /events?cursor=999999", {}),
        "wrong method": ("PUT /videos", {}),
        "failed video": (f"GET /videos/{failed_id}/similar", {}),
        "no examples": ("POST /classifiers", {"json": {}}),
        "one video": ("POST /clusterings", {"json": {}}),
        "large metadata": (f"PATCH {video_url}", {"json": {"metadata": {"text": "x" * 70_000}}}),
        "range past the end": (f"GET {video_url}/file", {"headers": {"Range": "bytes=99999999-"}}),
        "limit of zero": ("GET /videos?limit=0", {}),
        "malformed cursor": ("GET /videos?cursor=x", {}),
        "form without a file": ("POST /videos", {"files": {"title": (None, "x")}}),
        "empty upload": ("POST /videos", {"files": {"file": ("empty.mp4", b"")}}),
        "text as an image": ("POST /search", {"files": {"file": ("text.jpg", b"text")}}),
        "unknown object class": ("GET /videos?object=absent", {}),
        "three labels": (f"PATCH {video_url}", {"json": {"labels": ["a", "b", "c"]}}),
        "31 genres": ("PUT /genres", {"json": {"items": many_genres}}),
        "repeated genre": ("PUT /genres", {"json": {"items": [{"name": "a"}, {"name": "A"}]}}),
        "CSV without a header": ("POST /labels", {"content": b"a,b\n1,2\n"}),
        "chain for genres": ("POST /classifiers", {"json": {"method": "classifier_chain"}}),
    }
    for name, (request_line, options) in requests.items():
        response = api.request(*request_line.split(), **options)
        yield f"error response to {name}", f"{response.status_code} {response.json().get('code')}"


def describe_commands():
    (entry_point,) = entry_points(group="console_scripts", name="videotovecs")
    for name, command in typer.main.get_command(entry_point.load()).commands.items():
        yield f"command {name}", True
        arguments = [param for param in command.params if param.param_type_name == "argument"]
        for parameter in command.params:
            flags = [*parameter.opts, *parameter.secondary_opts]
            if parameter in arguments:
                flags = [f"argument {arguments.index(parameter)}"]
            for flag in flags:
                prefix = f"command {name} {flag}"
                choices = getattr(parameter.type, "choices", ())
                yield prefix, f"{parameter.type.name} nargs={parameter.nargs}"
                yield from ((f"{prefix} value {choice}", True) for choice in choices)
                if parameter.required:
                    yield f"command {name} requires {flag}", True
                elif parameter.default is not None:
                    yield f"{prefix} default", parameter.default
                if parameter.envvar:
                    yield f"{prefix} variable", parameter.envvar


def describe_settings():
    for name, schema in Settings.model_json_schema()["properties"].items():
        if name in MACHINE_DEPENDENT_DEFAULTS:
            del schema["default"]
        variable = f"{Settings.model_config['env_prefix']}{name}".upper()
        yield from describe_schema(f"setting {variable}", schema)


def describe_retinanet_profiles(directory):
    """A service would have to load the weights to report these."""
    weights_file = directory / "weights.pth"
    weights_file.write_bytes(b"Only the hash of these bytes is read.")
    yield "profile retinanet", build_default_profile("retinanet").id
    yield (
        "profile retinanet with a weights file",
        build_default_profile("retinanet", weights_file).id,
    )


def find_string_literals():
    """Return the product's string constants, for error codes that no request above produces."""
    literals = set()
    for package in ("videotovecs", "videotovecs_worker"):
        for path in Path(find_spec(package).origin).parent.rglob("*.py"):
            nodes = ast.walk(ast.parse(path.read_text()))
            literals |= {node.value for node in nodes if isinstance(node, ast.Constant)}
    return literals


def find_documented_error_codes(repository):
    """Return the codes in the error tables of docs/api.md and docs/videos.md."""
    api_errors = (repository / "docs/api.md").read_text().partition("## Errors")[2]
    decoder_errors = (repository / "docs/videos.md").read_text().partition("## Limits")[2]
    codes = set(re.findall(r"`([a-z_]+)`", api_errors + decoder_errors))
    return sorted(codes - {"code", "detail", "failed"})


def find_breaking_changes(released, current):
    """Yield a message for each removal, change, narrowed limit or newly required input."""
    for name, value in released.items():
        if name.endswith(" upper limit"):
            if current.get(name, value) < value:
                yield f"{name} fell from {value} to {current[name]}"
        elif name not in current:
            yield f"{name} was removed"
        elif current[name] != value:
            yield f"{name} changed from {value!r} to {current[name]!r}"
    for name in sorted(current.keys() - released.keys()):
        owner, separator, _ = name.partition(" requires ")
        if separator and owner in released:
            yield f"{name}, which was not required"
