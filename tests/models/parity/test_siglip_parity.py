import numpy as np
import pytest

from videotovecs.inference.encoders.image_encoder import ImageEncoder
from videotovecs.inference.encoders.text_encoder import TextEncoder
from videotovecs.inference.registry import SIGLIP

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

pytestmark = pytest.mark.slow

TEXTS = [
    "a man is cooking",
    "  Rock/Pop:   LIVE!\t<b>at</b> the\nO2 — Ärzte, 東京 🎸",
    "",
    "a very long query " * 40,
]


def load_pretrained(pretrained_class):
    return pretrained_class.from_pretrained(SIGLIP.repository, revision=SIGLIP.revision)


@pytest.fixture(scope="module")
def reference_model():
    return load_pretrained(transformers.SiglipModel).eval().requires_grad_(False)


def test_image_embeddings_match_transformers_with_its_own_processor(
    model_cache, runtime, reference_model, sample_images
):
    processor = load_pretrained(transformers.SiglipImageProcessorPil)
    inputs = processor(sample_images, return_tensors="pt")
    expected = torch.nn.functional.normalize(reference_model.vision_model(**inputs).pooler_output)

    actual = ImageEncoder(model_cache, SIGLIP, runtime).encode_uncentered(sample_images)

    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_tokens_and_text_embeddings_match_transformers(model_cache, runtime, reference_model):
    tokenizer = load_pretrained(transformers.SiglipTokenizer)
    tokens = tokenizer(TEXTS, padding="max_length", truncation=True, return_tensors="pt").input_ids
    expected = torch.nn.functional.normalize(reference_model.text_model(tokens).pooler_output)

    encoder = TextEncoder(model_cache, SIGLIP, runtime)

    np.testing.assert_array_equal(encoder.tokenize(TEXTS), tokens)
    np.testing.assert_allclose(encoder.encode(TEXTS), expected, atol=1e-4)
