"""Directories as NAS servers and their users leave them."""

import json
import os
import shutil
import unicodedata

import pytest

from tests.support.video_fixtures import create_unique_video
from videotovecs.cli.upload.file_discovery import discover_files


def test_system_entries_and_excluded_paths_are_skipped(tmp_path):
    kept = {"a.mp4", "raw/b.mp4", "takes/c.mp4"}
    skipped = {"@eaDir/a.mp4/SYNOPHOTO_FILM_M.mp4", "#recycle/d.mp4", "raw/$Recycle.Bin/e.mp4"}
    skipped |= {"Thumbs.db", "raw/takes/f.mp4", "raw/b.proxy.mp4", "old/g.mp4"}
    for name in kept | skipped:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    patterns = ["*.proxy.mp4", "raw/takes/", f"{tmp_path.name}/old", f"*{tmp_path.name}*"]
    result = discover_files([str(tmp_path)], in_place=False, exclude_patterns=patterns)
    assert (set(result.files), result.skipped_paths) == ({str(tmp_path / n) for n in kept}, [])


@pytest.mark.parametrize("options", [(), ("--in-place",)])
def test_add_sets_external_ids_and_merges_metadata(empty_service, options):
    root = empty_service.source_directory
    (root / "2026").mkdir()
    create_unique_video(root / "2026", filename="a.mp4")
    for metadata in ('{"a": 1}', '{"b": 2}'):
        arguments = ("--metadata", metadata, "--external-id-root", root, *options)
        result = empty_service.run_cli("add", root / "2026", *arguments)
    assert "0 added, 1 already there" in result.stdout
    [video] = empty_service.api.iterate_videos()
    assert (video["external_id"], video["metadata"]) == ("2026/a.mp4", {"a": 1, "b": 2})


@pytest.mark.parametrize("fields", [{}, {"external_id": "cms-1"}])
@pytest.mark.parametrize("keeps_mtime", [True, False])
def test_a_moved_source_keeps_its_video(empty_service, fields, keeps_mtime):
    api, root = empty_service.api, empty_service.source_directory
    (root / "old").mkdir()
    path = create_unique_video(root / "old")
    video = api.register_source(path, genre="music", labels=["kept"], **fields).json()
    features_pks = empty_service.execute_sql("SELECT pk FROM features")
    path = (root / "old").rename(root / "new") / path.name
    if not keeps_mtime:
        os.utime(path, (1, 1))
    response = api.register_source(path, **fields)
    changes = {"source_url": path.as_uri(), "updated_at": response.json()["updated_at"]}
    assert (response.status_code, response.json()) == (200, video | changes)
    assert empty_service.execute_sql("SELECT pk FROM features") == features_pks
    assert api.get(video["file_url"]).content == path.read_bytes()


def test_an_external_id_follows_a_move_only_if_it_is_the_path(empty_service):
    api, root = empty_service.api, empty_service.source_directory
    (root / "old one").mkdir()
    video_ids = [
        api.register_source(
            create_unique_video(root / "old one", filename=name), external_id=external_id
        ).json()["id"]
        for name, external_id in (("a.mp4", "old one/a.mp4"), ("b.mp4", "cms-1"))
    ]
    (root / "old one").rename(root / "new")
    first, second = (
        api.register_source(root / path, external_id=path).json()
        for path in ("new/a.mp4", "new/b.mp4")
    )
    assert (first["id"], first["external_id"]) == (video_ids[0], "new/a.mp4")
    assert second["id"] not in video_ids


def test_a_copy_or_other_content_does_not_take_over_a_video(empty_service):
    api, root = empty_service.api, empty_service.source_directory
    for name in ("first", "copy", "other"):
        (root / name).mkdir()
    path = create_unique_video(root / "first")
    video_ids = {api.register_source(path).json()["id"]}
    shutil.copy2(path, root / "copy")
    video_ids.add(api.register_source(root / "copy" / path.name).json()["id"])
    (root / "other" / path.name).write_bytes(path.read_bytes()[::-1])
    path.unlink()
    video_ids.add(api.register_source(root / "other" / path.name).json()["id"])
    assert len(video_ids) == 3


@pytest.mark.parametrize("name", [b"a\tb.mp4", b"take#12", b"caf\xe9.mp4", b"a\nb%20.mp4"])
def test_a_source_with_an_unusual_name_registers_and_plays(empty_service, tmp_path, name):
    content = create_unique_video(tmp_path).read_bytes()
    path = empty_service.source_directory / os.fsdecode(name)
    path.write_bytes(content)
    result = empty_service.run_cli("add", path, "--in-place", "--json")
    video = json.loads(result.stdout)["items"][0]["video"]
    assert video["status"] == "ready"
    response = empty_service.api.get(video["file_url"], headers={"Range": "bytes=10-"})
    assert response.content == content[10:]


@pytest.mark.parametrize(("stored_form", "query_form"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_composed_and_decomposed_text_match(empty_service, stored_form, query_form):
    api = empty_service.api
    stored, query = (unicodedata.normalize(form, "Zoë") for form in (stored_form, query_form))
    metadata = json.dumps({stored: [stored], "other": query})
    params = {"external_id": stored, "metadata": metadata}
    video = api.post("/videos", params=params, content=b"bytes").json()
    assert video["external_id"] == stored
    for filters in (
        {"external_id": query},
        {"metadata": json.dumps({query: [query], "other": query})},
    ):
        assert [match["id"] for match in api.iterate_videos(**filters)] == [video["id"]]
    assert api.post("/videos", params={"external_id": query}, content=b"bytes").status_code == 200
    assert api.post("/labels", content=f"external_id,title\n{query},T\n").json()["updated"] == 1
