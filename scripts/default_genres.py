"""Write the default genres' text embeddings, for each encoder in the registry.

Usage: python -m scripts.default_genres

Run it after changing the genres' names or prompts, or adding an encoder.
"""

import numpy as np

from videotovecs.inference.registry import ENCODER_SPECS
from videotovecs.services.search.query_encoders import QueryEncoders
from videotovecs.services.taxonomy.default_genres import DEFAULT_GENRES, get_embeddings_file
from videotovecs.settings import Settings


def main():
    encoders = QueryEncoders(Settings())
    for spec in ENCODER_SPECS.values():
        vectors = np.stack([encoders.encode_name(spec, name, None) for name in DEFAULT_GENRES])
        np.save(str(get_embeddings_file(spec)), vectors.astype(np.float16))


if __name__ == "__main__":
    main()
