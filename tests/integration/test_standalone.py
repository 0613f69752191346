"""`serve` never modifies files that it did not create, and respects a CPU quota."""

import io
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.processes import create_temporary_directory
from videotovecs.exceptions import SetupError
from videotovecs.settings import Settings
from videotovecs.standalone import binaries
from videotovecs.standalone.launcher import build_child_environment
from videotovecs.standalone.local_servers import run_local_servers


def create_user_file(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("user data")
    return path


@pytest.fixture
def settings():
    with create_temporary_directory() as directory:
        yield Settings(data_dir=directory, database_url=None, broker_url="unused")


@pytest.fixture
def download_settings(tmp_path, monkeypatch):
    """Settings with an empty cache, where the download is replaced by a copy of `true`."""

    async def install_packages(prefix, download_directory):
        (download_directory / "packages").mkdir(parents=True, exist_ok=True)
        (prefix / "bin").mkdir(parents=True)
        shutil.copy(shutil.which("true"), prefix / "bin/postgres")

    monkeypatch.setattr(binaries, "_install_packages", install_packages)
    return Settings(cache_dir=tmp_path, server_binaries=None)


def test_the_data_directory_keeps_user_files(settings):
    user_file = create_user_file(settings.data_dir / "postgres.new/PG_VERSION")
    with run_local_servers(settings):
        assert user_file.read_text() == "user data"

    # The PID file of a running server that another user started on the same directory.
    pid_file = settings.data_dir / "postgres/postmaster.pid"
    content = f"1\n{pid_file.parent}\n0\n5432\n/var/run/postgresql\nlocalhost\n"
    pid_file.write_text(content)
    with pytest.raises(SetupError, match=r"postmaster\.pid"), run_local_servers(settings):
        pass
    assert pid_file.read_text() == content


def test_a_user_symlink_named_sockets_is_kept(settings):
    link = settings.data_dir / "sockets"
    link.symlink_to(settings.data_dir / "videotovecs-notes")
    with suppress(FileExistsError), run_local_servers(settings):
        pass
    assert link.readlink() == settings.data_dir / "videotovecs-notes"


def test_the_cache_directory_keeps_user_files(download_settings, tmp_path):
    user_files = [create_user_file(tmp_path / name) for name in ("downloads/a.mp4", "servers.lock")]
    assert binaries.find_binary(download_settings, "postgres").exists()
    assert [path.read_text() for path in user_files] == ["user data"] * 2
    assert not list(tmp_path.rglob("packages"))


def test_a_user_directory_is_not_replaced_by_the_servers(download_settings, tmp_path):
    user_file = create_user_file(tmp_path / "servers-18/notes.txt")
    with pytest.raises(SetupError, match="servers-18"):
        binaries.find_binary(download_settings, "postgres")
    assert user_file.read_text() == "user data"


def test_an_interrupted_download_is_restarted(download_settings, monkeypatch):
    install_packages = binaries._install_packages

    async def interrupt_install(prefix, download_directory):
        await install_packages(prefix, download_directory)
        raise InterruptedError

    with monkeypatch.context() as patch:
        patch.setattr(binaries, "_install_packages", interrupt_install)
        with pytest.raises(InterruptedError):
            binaries.find_binary(download_settings, "postgres")
    assert binaries.find_binary(download_settings, "postgres").exists()


def test_thread_counts_follow_the_cgroup_cpu_quota(monkeypatch):
    quota_path = "/sys/fs/cgroup/cpu.max"
    real_open, real_exists = open, os.path.exists

    def open_with_quota(path, *args, **kwargs):
        is_quota = path in (quota_path, Path(quota_path))
        return io.StringIO("50000 100000") if is_quota else real_open(path, *args, **kwargs)

    monkeypatch.setattr("builtins.open", open_with_quota)
    monkeypatch.setattr(os.path, "exists", lambda path: path == quota_path or real_exists(path))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    assert Settings(threads=None).thread_count == 1
    assert Settings(threads=3).thread_count == 3
    assert build_child_environment(Settings(threads=None))["OMP_NUM_THREADS"] == "1"
