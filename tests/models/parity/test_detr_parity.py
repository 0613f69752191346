from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from videotovecs.algorithms.dffm import COCO_CLASSES
from videotovecs.inference.detectors.loader import load_detector
from videotovecs.inference.registry import DETR, build_default_profile

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

pytestmark = pytest.mark.slow

SCORE_THRESHOLD = 0.02


@pytest.fixture(scope="module")
def reference_model():
    model_class = transformers.DetrForObjectDetection
    return model_class.from_pretrained(DETR.repository, revision=DETR.revision).eval()


@pytest.fixture(scope="module")
def processor():
    processor_class = transformers.DetrImageProcessorPil
    return processor_class.from_pretrained(DETR.repository, revision=DETR.revision)


@pytest.fixture(scope="module")
def detector(model_cache, runtime):
    profile = replace(build_default_profile("detr"), score_threshold=SCORE_THRESHOLD)
    return load_detector(model_cache, profile, runtime)


@pytest.mark.parametrize(("height", "width"), [(300, 400), (1200, 720), (600, 600)])
def test_detections_match_transformers_with_its_own_processor(
    detector, reference_model, processor, sample_images, height, width
):
    image = np.array(Image.fromarray(sample_images[0]).resize((width, height)))
    inputs = processor(image, size={"shortest_edge": 480, "longest_edge": 800}, return_tensors="pt")
    with torch.no_grad():
        outputs = reference_model(**inputs)
        (expected,) = processor.post_process_object_detection(outputs, SCORE_THRESHOLD)
    order = expected["scores"].argsort(descending=True)

    (actual,) = detector.detect([image])

    assert len(order) >= 3
    names = [reference_model.config.id2label[label] for label in expected["labels"][order].tolist()]
    assert [COCO_CLASSES[index] for index in actual.classes] == names
    np.testing.assert_allclose(actual.scores, expected["scores"][order], atol=1e-3)
    np.testing.assert_allclose(actual.boxes, expected["boxes"][order].clip(0, 1), atol=1e-3)
