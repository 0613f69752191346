from contextlib import closing

import pytest

from videotovecs.db.models import Video
from videotovecs.exceptions import ForbiddenError, GoneError, InvalidInputError
from videotovecs.services.context import AppContext
from videotovecs.settings import Settings
from videotovecs.storage.external_sources import resolve_source


@pytest.fixture
def root(tmp_path):
    for directory in ("nas", "nas-private"):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "a b.mp4").touch()
    (tmp_path / "nas/out.mp4").symlink_to(tmp_path / "nas-private/a b.mp4")
    (tmp_path / "nas/linked-directory").symlink_to(tmp_path / "nas-private")
    (tmp_path / "nas/alias.mp4").symlink_to("a b.mp4")
    (tmp_path / "nas/loop").symlink_to("loop")
    return tmp_path / "nas"


@pytest.mark.parametrize("name", ["a b.mp4", "a%20b.mp4", "./a b.mp4", "alias.mp4"])
def test_equivalent_urls_resolve_to_one_source(root, name):
    assert (
        resolve_source(f"file://{root}/{name}", [root.as_uri()]).url == (root / "a b.mp4").as_uri()
    )


@pytest.mark.parametrize(
    "suffix",
    [
        "/../nas-private/a b.mp4",
        "/%2e%2e/nas-private/a b.mp4",
        "-private/a b.mp4",
        "/out.mp4",
        "/linked-directory/a b.mp4",
    ],
)
def test_a_path_outside_the_roots_is_forbidden(root, suffix):
    with pytest.raises(ForbiddenError, match="SOURCE_ROOTS"):
        resolve_source(f"file://{root}{suffix}", [root.as_uri()])


@pytest.mark.parametrize(
    "url",
    [
        "s3://films/public-not/a.mp4",
        "s3://films-2/public/a.mp4",
        "s3://films/public/../secret.mp4",
        "s3://films/public/",
        "http://localhost/films/public/a.mp4",
        "file:///films/public/a.mp4",
    ],
)
def test_only_objects_under_a_bucket_root_are_allowed(url):
    with pytest.raises(ForbiddenError, match="SOURCE_ROOTS"):
        resolve_source(url, ["s3://films/public"])


def test_nothing_is_allowed_by_default(root):
    with pytest.raises(ForbiddenError, match="SOURCE_ROOTS"):
        resolve_source((root / "a b.mp4").as_uri(), [])


@pytest.mark.parametrize("name", ["loop", "loop/a.mp4", "loop/../out.mp4"])
def test_a_symlink_loop_is_an_unavailable_source(root, tmp_path, name):
    url = f"file://{root}/{name}"
    settings = Settings(
        data_dir=tmp_path,
        storage_url=None,
        database_url="postgresql://unused",
        broker_url="redis://unused",
        source_roots=[root.as_uri()],
    )
    with pytest.raises(InvalidInputError, match="symbolic link") as on_registration:
        resolve_source(url, settings.source_roots)
    with (
        closing(AppContext(settings)) as context,
        pytest.raises(GoneError, match="symbolic link") as on_read,
    ):
        context.get_original(Video(source_url=url))

    assert on_registration.value.code == on_read.value.code == "source_unavailable"


def test_a_root_that_is_a_symlink_loop_does_not_affect_other_roots(root):
    url = (root / "a b.mp4").as_uri()
    assert resolve_source(url, [(root / "loop").as_uri(), root.as_uri()]).url == url


def test_a_key_with_an_empty_segment_is_an_unavailable_source():
    with pytest.raises(InvalidInputError, match="empty path segment") as raised:
        resolve_source("s3://films/public//a.mp4", ["s3://films/public"])
    assert raised.value.code == "source_unavailable"
