import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from videotovecs.exceptions import ModelError
from videotovecs.inference.registry import DETR, RETINANET, build_default_profile, get_detector_spec
from videotovecs.inference.weights import huggingface
from videotovecs.inference.weights.cache import ModelCache

PROFILE = build_default_profile("detr")
SHA256_OF_ABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
RELEASED_PATHS = [
    "detr-resnet-50/1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b/model.safetensors",
    "vgg16.tv_in1k/b8d8aa2dd860af9233c8c67385a8097fd6c35d3f/model.safetensors",
    "siglip-base-patch16-224/7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed/model.safetensors",
    "siglip-base-patch16-224/7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed/tokenizer.json",
]
"""The files that release 0.1.0 downloads for the DETR profile."""


def download_completely(repository, filename, revision, local_dir):
    time.sleep(0.05)  # Concurrent callers reach the lock in the meantime.
    (local_dir / filename).write_text("complete")


def download_partially(repository, filename, revision, local_dir):
    (local_dir / filename).write_text("comp")
    raise ConnectionError("The connection\nwas lost.")


def test_required_files_keep_their_released_paths_and_are_listed_without_a_download(tmp_path):
    cache = ModelCache(tmp_path)

    assert cache.list_required_files(PROFILE) == [tmp_path / path for path in RELEASED_PATHS]
    assert cache.list_required_files(build_default_profile("retinanet")) == [
        tmp_path / path for path in ["retinanet/5905b1c5/model.safetensors", *RELEASED_PATHS[1:]]
    ]
    assert list(tmp_path.iterdir()) == []


def test_fetching_downloads_each_required_file_only_once(tmp_path, monkeypatch):
    downloaded_filenames = []

    def record_download(*arguments):
        *_, output_path = arguments
        downloaded_filenames.append(output_path.name)
        output_path.touch()

    monkeypatch.setattr(huggingface, "download_file", record_download)
    monkeypatch.setattr(huggingface, "download_tensors", record_download)

    ModelCache(tmp_path).fetch_models(PROFILE)
    ModelCache(tmp_path).fetch_models(PROFILE)

    assert len(downloaded_filenames) == len(RELEASED_PATHS)
    assert all((tmp_path / path).is_file() for path in RELEASED_PATHS)


def test_an_interrupted_download_reports_its_cause_and_can_be_retried(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface, "hf_hub_download", download_partially)
    with pytest.raises(ModelError, match=r"^Cannot download .*connection was lost.*internet.*$"):
        ModelCache(tmp_path).fetch_file(DETR)

    monkeypatch.setattr(huggingface, "hf_hub_download", download_completely)
    assert ModelCache(tmp_path).fetch_file(DETR).read_text() == "complete"


def test_concurrent_callers_share_one_download(tmp_path, monkeypatch):
    thread_ids = []

    def record_download(*arguments, **options):
        thread_ids.append(threading.get_ident())
        download_completely(*arguments, **options)

    monkeypatch.setattr(huggingface, "hf_hub_download", record_download)
    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(ModelCache(tmp_path).fetch_file, [DETR] * 4))

    assert len(thread_ids) == 1
    assert [path.read_text() for path in paths] == ["complete"] * 4


def test_an_unwritable_directory_is_reported_with_its_setting(tmp_path):
    (tmp_path / "regular_file").touch()

    with pytest.raises(ModelError, match="VIDEOTOVECS_CACHE_DIR"):
        ModelCache(tmp_path / "regular_file").fetch_models(PROFILE)


def test_the_hash_of_a_custom_checkpoint_is_the_detector_revision(tmp_path):
    (tmp_path / "custom.pth").write_text("abc")

    profile = build_default_profile("retinanet", tmp_path / "custom.pth")

    assert profile.detector_revision == SHA256_OF_ABC[:8]


def test_a_converted_checkpoint_is_loaded_directly_under_its_source_hash(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    path = tmp_path / "custom.safetensors"
    safetensors.numpy.save_file({"x": np.ones(1)}, path, {"source_sha256": SHA256_OF_ABC})
    cache = ModelCache(tmp_path, path)

    profile = build_default_profile("retinanet", path)

    assert profile.detector_revision == SHA256_OF_ABC[:8]
    assert cache.fetch_file(get_detector_spec(profile)) == path
    assert path in cache.list_required_files(profile)


def test_converting_without_pytorch_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)

    with pytest.raises(ModelError, match=r"videotovecs\[convert\]"):
        ModelCache(tmp_path).fetch_file(RETINANET)


def test_a_custom_checkpoint_is_not_used_for_another_revision(tmp_path):
    (tmp_path / "custom.pth").write_text("abc")
    profile = replace(build_default_profile("retinanet"), detector_revision="0123abcd")

    with pytest.raises(ModelError, match="starts with 0123abcd"):
        ModelCache(tmp_path, tmp_path / "custom.pth").fetch_file(get_detector_spec(profile))


@pytest.mark.parametrize("filename", ["missing.pth", "missing.safetensors"])
def test_a_missing_checkpoint_is_reported_with_its_path(tmp_path, filename):
    with pytest.raises(ModelError, match=f"Cannot read .*{filename}"):
        build_default_profile("retinanet", tmp_path / filename)
