"""Startup and shutdown of `videotovecs serve`."""

import os
import socket
import stat

import psutil
import pytest

from tests.support.processes import (
    create_temporary_directory,
    filter_running,
    find_free_port,
    run_command,
)
from tests.support.service_harness import ServeProcess
from tests.support.video_fixtures import create_unique_video


def get_error_line(result):
    """Assert that the command failed with exactly one line on stderr, and return it."""
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    return line


def list_listening_ports(processes):
    return [
        connection.laddr.port
        for process in processes
        for connection in process.net_connections("inet")
        if connection.status == psutil.CONN_LISTEN
    ]


@pytest.mark.slow
def test_a_library_is_unchanged_after_a_shutdown_and_an_offline_start(tmp_path):
    with create_temporary_directory() as directory:
        with ServeProcess(directory / "with space") as service:
            videos = [service.api.add_video(create_unique_video(tmp_path)) for _ in range(2)]
            paths = ["/videos"] + [
                f"/videos/{video['id']}/{endpoint}"
                for video in videos
                for endpoint in ("similar", "category")
            ]
            expected_responses = [service.api.get_json(path) for path in paths]
            serve_arguments = ("serve", "--data-dir", service.data_dir, "--port", find_free_port())
            assert "Another videotovecs is using" in get_error_line(run_command(*serve_arguments))
            processes = service.process.list_process_tree()
            assert list_listening_ports(processes) == [service.port]
            socket_directory = (service.data_dir / "sockets").readlink()
            for path in (service.data_dir, service.data_dir / "files", socket_directory):
                assert not path.stat().st_mode & (stat.S_IRWXO | stat.S_IRGRP)
        assert service.process.popen.returncode == 0
        assert not filter_running(processes)
        assert not socket_directory.exists()

        closed_proxy_url = f"http://127.0.0.1:{find_free_port()}"
        service.extra_environment = dict.fromkeys(("HTTPS_PROXY", "https_proxy"), closed_proxy_url)
        with service:
            assert [service.api.get_json(path) for path in paths] == expected_responses
            service.execute_sql("UPDATE alembic_version SET version_num = '9999'")
        result = run_command(*serve_arguments)
        assert result.returncode == 78
        assert "newer release" in result.stderr


def test_a_port_in_use_is_reported(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        _, port = listener.getsockname()
        result = run_command("serve", "--data-dir", tmp_path, "--port", port)
    assert "is in use" in get_error_line(result)


@pytest.mark.parametrize("command_name", ["serve", "api"])
def test_a_non_loopback_address_requires_an_api_key(tmp_path, command_name):
    arguments = (command_name, "--host", "0.0.0.0", "--port", find_free_port())
    assert "VIDEOTOVECS_API_KEYS" in get_error_line(run_command(*arguments, data_dir=tmp_path))


@pytest.mark.parametrize(
    ("command_name", "settings", "expected_variable"),
    [
        ("serve", {"detector": "yolo"}, "VIDEOTOVECS_DETECTOR"),
        ("migrate", {}, "VIDEOTOVECS_DATABASE_URL"),
        ("migrate", {"database_url": "not a URL"}, "VIDEOTOVECS_DATABASE_URL"),
    ],
)
def test_an_invalid_or_missing_setting_is_named(
    tmp_path, command_name, settings, expected_variable
):
    result = run_command(command_name, data_dir=tmp_path, **settings)
    assert expected_variable in get_error_line(result)
    assert result.returncode == 78


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs Postgres as another user")
def test_a_data_directory_that_postgres_cannot_access_is_reported(tmp_path):
    result = run_command("serve", "--data-dir", tmp_path / "library", "--port", find_free_port())
    assert "cannot reach" in get_error_line(result)
