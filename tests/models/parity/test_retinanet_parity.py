import hashlib
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from videotovecs.algorithms.dffm import COCO_CLASSES
from videotovecs.exceptions import ModelError
from videotovecs.inference.detectors.loader import load_detector
from videotovecs.inference.detectors.retinanet import compute_anchors
from videotovecs.inference.registry import RETINANET, build_default_profile, get_detector_spec
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.weights import retinanet_checkpoint
from videotovecs.inference.weights.cache import ModelCache

torch = pytest.importorskip("torch")
detection = pytest.importorskip("torchvision.models.detection")
seeded_retinanet = pytest.importorskip("tests.support.seeded_retinanet")

pytestmark = pytest.mark.slow

PUBLISHED_WEIGHTS = detection.RetinaNet_ResNet50_FPN_V2_Weights.COCO_V1
CATEGORY_NAMES = PUBLISHED_WEIGHTS.meta["categories"]


@pytest.fixture(scope="module")
def seeded_cache(tmp_path_factory):
    directory = tmp_path_factory.mktemp("retinanet")
    seeded_retinanet.write_checkpoint(directory / "seeded.pth")
    yield ModelCache(directory / "models", directory / "seeded.pth")
    shutil.rmtree(directory)


@pytest.fixture(scope="module")
def profile(seeded_cache):
    return build_default_profile("retinanet", seeded_cache.retinanet_weights)


def load_reference_model(cache, profile):
    return seeded_retinanet.build_reference_model(torch.load(cache.retinanet_weights), profile)


def assert_detections_match(detections, reference_model, image):
    """Detections are matched first, because two nearly equal scores can be in either order."""
    (output,) = reference_model([torch.from_numpy(image).permute(2, 0, 1) / 255])
    boxes = output["boxes"].numpy() / np.tile(image.shape[1::-1], 2)
    expected = [
        [COCO_CLASSES.index(CATEGORY_NAMES[label]), score, *box]
        for label, score, box in zip(output["labels"], output["scores"], boxes, strict=True)
    ]
    actual = np.column_stack([detections.classes, detections.scores, detections.boxes])
    assert len(actual) == len(expected) >= 5
    differences = cdist(actual, expected, "chebyshev")
    assert differences[linear_sum_assignment(differences)].max() < 1e-3


@pytest.mark.parametrize("size", [(1080, 1920), (333, 250), (200, 901)])
def test_detections_match_torchvision(seeded_cache, profile, runtime, size):
    image = seeded_retinanet.generate_image(*size)

    (detections,) = load_detector(seeded_cache, profile, runtime).detect([image])

    assert_detections_match(detections, load_reference_model(seeded_cache, profile), image)


def test_a_batch_of_mixed_sizes_with_many_candidates_matches_torchvision(
    seeded_cache, profile, runtime, monkeypatch
):
    monkeypatch.setattr(RuntimeConfig, "batch_size", 2)
    profile = replace(profile, detector_size=160, score_threshold=0.01)
    sizes = [(90, 160), (99, 70), (90, 160)]
    images = [seeded_retinanet.generate_image(*size, seed) for seed, size in enumerate(sizes)]

    detections_per_image = load_detector(seeded_cache, profile, runtime).detect(images)

    reference_model = load_reference_model(seeded_cache, profile)
    for detections, image in zip(detections_per_image, images, strict=True):
        assert_detections_match(detections, reference_model, image)


@pytest.mark.parametrize("size", [(1, 1), (16, 8000), (8000, 1)])
def test_extreme_sizes_produce_valid_boxes(seeded_cache, profile, runtime, size):
    profile = replace(profile, detector_size=160, score_threshold=0.01)
    image = seeded_retinanet.generate_image(*size)

    (detections,) = load_detector(seeded_cache, profile, runtime).detect([image])

    assert len(detections.boxes) > 0
    assert np.all(detections.boxes[:, 2:] >= detections.boxes[:, :2])


def test_anchors_match_torchvision_on_every_level():
    size = np.array([736, 1344])
    pyramid = [torch.zeros(1, 1, *np.ceil(size / 2**level).astype(int)) for level in range(3, 8)]
    images = detection.image_list.ImageList(torch.zeros(1, 1, *size), [tuple(size)])
    (corners,) = detection.retinanet_resnet50_fpn_v2().anchor_generator(images, pyramid)
    anchor_counts = [9 * feature_map.numel() for feature_map in pyramid]
    level_indexes = np.repeat(range(len(pyramid)), anchor_counts)
    anchor_indexes = np.hstack([np.arange(anchor_count) for anchor_count in anchor_counts])

    anchors = compute_anchors(level_indexes, anchor_indexes, size)

    np.testing.assert_array_equal(anchors[:, :2], (corners[:, :2] + corners[:, 2:]) / 2)
    np.testing.assert_array_equal(anchors[:, 2:], corners[:, 2:] - corners[:, :2])


def test_the_published_url_matches_torchvision():
    assert PUBLISHED_WEIGHTS.url == retinanet_checkpoint.PUBLISHED_URL


def test_a_converted_checkpoint_gives_the_profile_of_its_source(seeded_cache, profile):
    converted_path = seeded_cache.fetch_file(get_detector_spec(profile))

    assert build_default_profile("retinanet", converted_path) == profile


def test_a_download_is_used_only_if_its_hash_matches(seeded_cache, tmp_path, monkeypatch):
    checkpoint_path, empty_cache = seeded_cache.retinanet_weights, ModelCache(tmp_path)
    monkeypatch.setattr(retinanet_checkpoint, "PUBLISHED_URL", checkpoint_path.as_uri())
    with pytest.raises(ModelError, match="invalid hash"):
        empty_cache.fetch_file(RETINANET)
    assert not list(tmp_path.rglob("*.safetensors"))

    revision = hashlib.sha256(checkpoint_path.read_bytes()).hexdigest()[:8]
    monkeypatch.setattr(retinanet_checkpoint, "PUBLISHED_REVISION", revision)
    converted_path = empty_cache.fetch_file(replace(RETINANET, revision=revision))
    assert retinanet_checkpoint.compute_revision(converted_path) == revision


def test_a_pickle_that_contains_other_objects_is_rejected(tmp_path):
    torch.save({"weight": tmp_path}, tmp_path / "other.pth")
    spec = get_detector_spec(build_default_profile("retinanet", tmp_path / "other.pth"))

    with pytest.raises(ModelError, match="UnpicklingError"):
        ModelCache(tmp_path, tmp_path / "other.pth").fetch_file(spec)
