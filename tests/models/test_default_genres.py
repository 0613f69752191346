import numpy as np
import pytest

from videotovecs.inference.registry import ENCODER_SPECS
from videotovecs.services.search.query_encoders import QueryEncoders
from videotovecs.services.taxonomy.default_genres import DEFAULT_GENRES, get_embeddings_file
from videotovecs.settings import Settings


@pytest.mark.slow
@pytest.mark.parametrize("spec", ENCODER_SPECS.values(), ids=lambda spec: spec.name)
def test_the_shipped_embeddings_match_the_genre_names(spec):
    encoders = QueryEncoders(Settings())
    with get_embeddings_file(spec).open("rb") as file:
        vectors = np.load(file)

    assert vectors.shape == (len(DEFAULT_GENRES), spec.dimension)
    for name, vector in zip(DEFAULT_GENRES[::6], vectors[::6], strict=True):
        np.testing.assert_allclose(vector, encoders.encode_name(spec, name, None), atol=2e-3)
