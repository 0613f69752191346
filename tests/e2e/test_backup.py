"""Backup and restore by data directory, with `serve` and the servers that it starts."""

import pytest

from tests.support.processes import create_temporary_directory, run_command
from tests.support.service_harness import ServeProcess
from tests.support.video_fixtures import create_unique_video

pytestmark = pytest.mark.slow


def test_a_served_library_is_restored_into_a_new_directory_and_never_into_its_own(
    empty_service, tmp_path
):
    api, backup_path = empty_service.api, tmp_path / "library.zip"
    video_path = create_unique_video(tmp_path)
    url = f"/videos/{api.add_video(video_path)['id']}"
    expected_keyframes = api.get_json(f"{url}/features")["keyframes"]
    backup_result = run_command("backup", backup_path, data_dir=empty_service.data_dir)
    assert backup_result.returncode == 0, backup_result.stderr
    api.delete(url).raise_for_status()

    result = run_command("restore", backup_path, "--overwrite", data_dir=empty_service.data_dir)
    assert "Another videotovecs is using" in result.stderr
    assert api.get(url).status_code == 404

    with create_temporary_directory() as directory:
        data_dir = directory / "restored library"
        result = run_command("restore", backup_path, "--data-dir", data_dir)
        assert result.returncode == 0, result.stderr
        with ServeProcess(data_dir) as service:
            assert service.api.get_json(f"{url}/features")["keyframes"] == expected_keyframes
            assert service.api.get(f"{url}/file").content == video_path.read_bytes()
            service.api.add_video(create_unique_video(tmp_path))
