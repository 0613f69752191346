"""Compares RetinaNet with torchvision end to end, from a checkpoint to the API's responses."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from tests.support.processes import create_temporary_directory
from tests.support.service_harness import ServeProcess
from tests.support.synthetic_frames import FPS
from tests.support.video_scan import scan_file
from tests.support.video_writer import write_video
from videotovecs.inference.registry import RETINANET
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings

torch = pytest.importorskip("torch")
detection = pytest.importorskip("torchvision.models.detection")
seeded_retinanet = pytest.importorskip("tests.support.seeded_retinanet")

pytestmark = pytest.mark.slow

CATEGORY_NAMES = detection.RetinaNet_ResNet50_FPN_V2_Weights.COCO_V1.meta["categories"]
FRAME_SIZES = [(360, 640), (320, 240), (200, 900)]


class VideoResponses(NamedTuple):
    shots: dict
    features: dict


@pytest.fixture(scope="module")
def directory():
    with create_temporary_directory() as directory:
        seeded_retinanet.write_checkpoint(directory / "seeded.pth")
        yield directory


@pytest.fixture(scope="module")
def video_paths(directory):
    return [
        write_video(directory / f"{index}.mp4", [seeded_retinanet.generate_image(*size)] * FPS)
        for index, size in enumerate(FRAME_SIZES)
    ]


@pytest.fixture(scope="module")
def responses(directory, video_paths):
    """From a DETR library re-indexed to RetinaNet. The last video is added during the re-index."""
    with ServeProcess(directory / "library", retinanet_weights=directory / "seeded.pth") as service:
        api = service.api
        videos = [api.add_video(path, genre="sports") for path in video_paths[:-1]]
        assert api.get_json("/stats")["profile"].startswith("detr-")
        assert service.run_cli("reindex", detector="retinanet").returncode == 0
        videos.append(api.add_video(video_paths[-1]))
        assert service.run_cli("reindex", "--wait").returncode == 0
        revision = api.get_json("/stats")["profile_details"]["detector_revision"]
        yield [
            VideoResponses(api.get_json(f"{url}/shots"), api.get_json(f"{url}/features"))
            for url in (f"/videos/{video['id']}" for video in videos)
        ]
    ModelCache.from_settings(Settings()).get_path(replace(RETINANET, revision=revision)).unlink()


def detect_with_torchvision(checkpoint_path, video_path):
    """Return the class names, scores and boxes of the video's only keyframe."""
    model = detection.retinanet_resnet50_fpn_v2(score_thresh=0.5).eval().requires_grad_(False)
    model.load_state_dict(torch.load(checkpoint_path))
    (keyframe,) = scan_file(video_path).keyframes
    (output,) = model([torch.tensor(keyframe.image).permute(2, 0, 1) / 255])
    boxes = output["boxes"].numpy() / np.tile(keyframe.image.shape[1::-1], 2)
    return [CATEGORY_NAMES[label] for label in output["labels"]], output["scores"].numpy(), boxes


@pytest.mark.parametrize("index", range(len(FRAME_SIZES)), ids=map(str, FRAME_SIZES))
def test_shots_and_features_match_torchvision(directory, video_paths, responses, index):
    shots, features = responses[index]
    names, scores, boxes = detect_with_torchvision(directory / "seeded.pth", video_paths[index])
    class_indexes = [features["classes"].index(name) for name in names]

    actual = [
        [features["classes"].index(item["label"]), item["score"], *item["box"]]
        for item in shots["items"][0]["keyframes"][0]["objects"]
    ]
    assert len(actual) == len(names) >= 5
    differences = cdist(actual, np.column_stack([class_indexes, scores, boxes]), "chebyshev")
    assert differences[linear_sum_assignment(differences)].max() < 1e-3

    (vectors,) = features["keyframes"]
    object_counts = np.bincount(class_indexes, minlength=80)
    assert features["profile"].startswith("retinanet-")
    assert vectors["ov"] == object_counts.tolist()
    assert vectors["bv"] == (object_counts > 0).tolist()
    np.testing.assert_allclose(vectors["sv"], np.bincount(class_indexes, scores, 80), rtol=2e-3)
