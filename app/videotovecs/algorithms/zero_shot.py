"""Zero-shot classification: the similarity of a video's mean vector to each class's text vector."""

from dataclasses import dataclass

import numpy as np

from videotovecs.algorithms.types import FloatArray

LOGIT_SCALE = 40.0
"""The inverse softmax temperature, which converts a cosine similarity to a logit."""

_PROMPT_TEMPLATES = (
    "{}",
    "a video about {}.",
    "a frame from a {} video.",
    "this is a photo of {}.",
)


@dataclass(frozen=True)
class Vocabulary:
    """The c classes that can be predicted, which are either genres or labels."""

    names: tuple[str, ...]
    vectors: FloatArray
    """(c, d) each class's text vector: the L2-normalized mean of its prompts' embeddings."""


def build_prompts(name: str, description: str | None) -> list[str]:
    """Return the texts whose embeddings are averaged for the genre or label `name`."""
    subject = " ".join(name.lower().replace("_", " ").replace("/", " and ").split())
    prompts = [template.format(subject) for template in _PROMPT_TEMPLATES]
    if description and description.strip():
        prompts += [description.strip(), f"{subject}: {description.strip()}"]
    return prompts


def compute_logits(mean_scene: FloatArray, text_vectors: FloatArray) -> FloatArray:
    """Return (n, c) logits for `mean_scene`, (n, d), and `text_vectors`, (c, d)."""
    return np.asarray(LOGIT_SCALE * (mean_scene @ text_vectors.T), dtype=np.float32)
