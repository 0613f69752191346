"""A real S3 server for tests: SeaweedFS, on loopback only."""

import json
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.polling import wait_until
from tests.support.processes import find_free_port

BUCKET_NAME = "videos"
_COMPONENTS = ("master", "volume", "filer", "s3")


@dataclass(frozen=True)
class Bucket:
    url: str
    environment: dict[str, str]
    """The AWS_* variables that a process needs to access the bucket."""
    store: S3Store

    def list_keys(self):
        return {entry["path"] for entry in self.store.list().collect()}


@contextmanager
def run_s3_server():
    """Yield an empty bucket. Skip the test if `weed` is not on PATH."""
    if shutil.which("weed") is None:
        pytest.skip("SeaweedFS's weed is not on PATH")
    ports = {
        f"{component}.port{suffix}": find_free_port()
        for component in _COMPONENTS
        for suffix in ("", ".grpc")
    }
    secret = secrets.token_hex(16)
    environment = {
        "AWS_ENDPOINT": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "tests",
        "AWS_SECRET_ACCESS_KEY": secret,
    }
    store = S3Store(
        BUCKET_NAME,
        config={name: value for name, value in environment.items() if name != "AWS_ALLOW_HTTP"},
        client_options={"allow_http": True},
        retry_config={"max_retries": 0},
    )
    with tempfile.TemporaryDirectory(prefix="v2v-s3-", dir="/tmp") as name:
        directory = Path(name)
        with (directory / "log").open("w") as log:
            server = subprocess.Popen(
                _build_command(directory, ports, secret), cwd=directory, stdout=log, stderr=log
            )
        try:
            wait_until(lambda: _accepts_files(server, store, directory / "log"))
            yield Bucket(f"s3://{BUCKET_NAME}", environment, store)
        finally:
            server.kill()
            server.wait()
            for component in _COMPONENTS:  # No option sets the path of these sockets.
                grpc_port = ports[f"{component}.port.grpc"]
                Path(f"/tmp/seaweedfs-{component}-grpc-{grpc_port}.sock").unlink(missing_ok=True)


def _build_command(directory, ports, secret):
    credentials = {"accessKey": "tests", "secretKey": secret}
    identity = {"name": "tests", "credentials": [credentials], "actions": ["Admin"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = ports | {
        "dir": directory,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 32,
        "filer.localSocket": directory / "filer.sock",
        "s3": "true",
        "s3.config": directory / "s3.json",
        "s3.localSocket": directory / "s3.sock",
        "s3.port.iceberg": 0,
    }
    return ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]


def _accepts_files(server, store, log_path):
    """An administrator's first write creates the bucket."""
    assert server.poll() is None, log_path.read_text()
    with suppress(BaseError, OSError):
        store.put("probe", b"probe")
        store.delete("probe")
        return True
