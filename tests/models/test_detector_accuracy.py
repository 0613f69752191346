import pytest

from tests.support.coco_evaluation import (
    TARGET_AVERAGE_PRECISION,
    build_runtime_config,
    compute_average_precision,
    detect_objects,
    load_annotations,
)
from videotovecs.inference.registry import RETINANET, build_default_profile
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("detector", ["detr", "retinanet"])
def test_the_detector_reaches_the_target_ap_on_coco(evaluation_data_directory, detector):
    settings, image_directory = Settings(), evaluation_data_directory / "coco"
    cache = ModelCache.from_settings(settings)
    has_retinanet_weights = cache.retinanet_weights or cache.get_path(RETINANET).exists()
    if detector == "retinanet" and not has_retinanet_weights:
        pytest.skip("RetinaNet's trained weights are neither configured nor cached")
    profile = build_default_profile(detector, settings.retinanet_weights)
    annotations, runtime = load_annotations(image_directory), build_runtime_config(settings)

    results = detect_objects(image_directory, annotations, cache, profile, runtime)

    assert compute_average_precision(annotations, results) >= TARGET_AVERAGE_PRECISION
