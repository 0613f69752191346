"""The README's commands, as a shell runs them. Only the port and the data directory are ours."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.polling import wait_until
from tests.support.processes import (
    CommandProcess,
    build_environment,
    create_temporary_directory,
    filter_running,
    find_free_port,
)
from tests.support.service_harness import STARTUP_TIMEOUT_S
from tests.support.video_fixtures import create_unique_video

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()


@pytest.mark.skipif(not (shutil.which("uv") and shutil.which("curl")), reason="needs uv and curl")
def test_the_readme_leads_from_a_start_to_answers(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", README, re.S)
    serve, test, upload, similar, category = (
        line.partition("#")[0].strip() for block in blocks for line in block.splitlines()
    )
    [add] = re.findall(r"`(uv run videotovecs add DIRECTORY)`", README)
    assert test in (ROOT / ".ci/run").read_text().splitlines()
    create_unique_video(tmp_path, filename="clip.mp4")
    (tmp_path / "DIRECTORY").mkdir()
    other = create_unique_video(tmp_path / "DIRECTORY")

    with create_temporary_directory() as directory:
        port = find_free_port()
        env = build_environment(data_dir=directory / "library", url=f"http://127.0.0.1:{port}")
        env |= {"UV_PROJECT": str(ROOT), "UV_NO_SYNC": "1", "no_proxy": "localhost"}

        def run_shell(line):
            line = line.replace(":8000", f":{port}")
            return subprocess.check_output(line, shell=True, cwd=tmp_path, env=env, text=True)

        service = CommandProcess("-c", f"exec {serve} --port {port}", env=env, executable="sh")
        try:
            wait_until(
                lambda: "is ready at" in service.output or service.popen.poll(), STARTUP_TIMEOUT_S
            )
            assert service.popen.poll() is None, service.output
            processes, video = service.list_process_tree(), json.loads(run_shell(upload))
            assert video["status"] == "ready"
            assert "1 added" in run_shell(add)
            neighbors, predicted = (
                json.loads(run_shell(line.replace("ID", video["id"])))
                for line in (similar, category)
            )
        finally:
            service.stop()
    assert [item["video"]["filename"] for item in neighbors["items"]] == [other.name]
    assert predicted["source"] == "zero_shot"
    assert not filter_running(processes)
