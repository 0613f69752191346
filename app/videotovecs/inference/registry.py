"""One specification for each model, and the lookup of a profile's models.

Every process imports this module, so it must not import ONNX or the hub client.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from PIL.Image import Resampling

from videotovecs.algorithms.dffm import CONVPV_DIMENSION
from videotovecs.algorithms.feature_profile import DetectorName, Profile
from videotovecs.exceptions import ModelError
from videotovecs.inference.weights import retinanet_checkpoint

WEIGHTS_FILENAME = "model.safetensors"
TOKENIZER_FILENAME = "tokenizer.json"
_GRAPH_DIRECTORY = Path(__file__).parent / "graphs"
_MEAN_DIRECTORY = Path(__file__).parent / "means"


@dataclass(frozen=True)
class GraphSpec:
    """A gzipped ONNX graph whose initializers have no data, and name tensors of a weights file."""

    path: Path
    allows_bf16: bool

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(".onnx.gz")


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    name: str
    repository: str | None
    """On the Hugging Face Hub. `None` for RetinaNet, which is converted from a checkpoint."""
    revision: str
    filenames: tuple[str, ...] = (WEIGHTS_FILENAME,)
    tensor_names: tuple[str, ...] = ()
    """If not empty, only these tensors of the weights file are downloaded."""


@dataclass(frozen=True, kw_only=True)
class DetectorSpec(ModelSpec):
    graph: GraphSpec
    default_short_side_px: int
    default_score_threshold: float


@dataclass(frozen=True, kw_only=True)
class ConvPoolSpec(ModelSpec):
    graph: GraphSpec
    dimension: int
    default_crop_size_px: int
    resampling: Resampling


@dataclass(frozen=True, kw_only=True)
class EncoderSpec(ModelSpec):
    """An image encoder and a text encoder that share one weights file and one embedding space."""

    filenames: tuple[str, ...] = (WEIGHTS_FILENAME, TOKENIZER_FILENAME)
    dimension: int
    image_graph: GraphSpec
    image_size_px: int
    """The side of the square input. The graph normalizes the pixel values."""
    resampling: Resampling
    image_mean_path: Path
    """A text file with `dimension` values, which are subtracted from every image embedding."""
    text_graph: GraphSpec
    token_count: int
    """Every text is truncated or padded to this length."""
    padding_token: str
    text_mean_path: Path

    @property
    def id(self) -> str:
        """The key of stored genre and label embeddings. It equals `Profile.scene_revision`."""
        return self.revision


DETR = DetectorSpec(
    name="detr",
    repository="facebook/detr-resnet-50",
    revision="1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    graph=GraphSpec(_GRAPH_DIRECTORY / "detr.onnx.gz", allows_bf16=True),
    default_short_side_px=480,
    default_score_threshold=0.7,
)
RETINANET = DetectorSpec(
    name="retinanet",
    repository=None,
    revision=retinanet_checkpoint.PUBLISHED_REVISION,
    # Its accuracy in bfloat16 has not been measured.
    graph=GraphSpec(_GRAPH_DIRECTORY / "retinanet.onnx.gz", allows_bf16=False),
    default_short_side_px=800,
    default_score_threshold=0.5,
)
CONVPOOL = ConvPoolSpec(
    name="convpool",
    repository="timm/vgg16.tv_in1k",
    revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    # The first four convolutions of VGG-16.
    tensor_names=tuple(
        f"features.{layer_index}.{parameter}"
        for layer_index in (0, 2, 5, 7)
        for parameter in ("weight", "bias")
    ),
    # It is too small to gain from bfloat16.
    graph=GraphSpec(_GRAPH_DIRECTORY / "convpool.onnx.gz", allows_bf16=False),
    dimension=CONVPV_DIMENSION,
    default_crop_size_px=32,
    resampling=Resampling.BILINEAR,
)
SIGLIP = EncoderSpec(
    name="siglip",
    repository="google/siglip-base-patch16-224",
    revision="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    dimension=768,
    image_graph=GraphSpec(_GRAPH_DIRECTORY / "siglip_image.onnx.gz", allows_bf16=True),
    image_size_px=224,
    resampling=Resampling.BICUBIC,
    image_mean_path=_MEAN_DIRECTORY / "siglip_image.txt",
    text_graph=GraphSpec(_GRAPH_DIRECTORY / "siglip_text.onnx.gz", allows_bf16=True),
    token_count=64,
    padding_token="</s>",
    text_mean_path=_MEAN_DIRECTORY / "siglip_text.txt",
)

DETECTOR_SPECS = {spec.name: spec for spec in (DETR, RETINANET)}
CONVPOOL_SPECS = {CONVPOOL.revision: CONVPOOL}
ENCODER_SPECS = {SIGLIP.id: SIGLIP}

SpecT = TypeVar("SpecT", bound=ModelSpec)


def build_default_profile(detector: DetectorName, retinanet_weights: Path | None = None) -> Profile:
    """Return the profile of a new library. `retinanet_weights` replaces the published ones."""
    spec = DETECTOR_SPECS[detector]
    detector_revision = spec.revision
    if spec is RETINANET and retinanet_weights:
        detector_revision = retinanet_checkpoint.compute_revision(retinanet_weights)
    return Profile(
        detector=detector,
        detector_revision=detector_revision,
        detector_size=spec.default_short_side_px,
        score_threshold=spec.default_score_threshold,
        convpool_revision=CONVPOOL.revision,
        crop_size=CONVPOOL.default_crop_size_px,
        scene_revision=SIGLIP.revision,
    )


def get_detector_spec(profile: Profile) -> DetectorSpec:
    spec = _get_spec(DETECTOR_SPECS, "detector", profile.detector)
    if spec is RETINANET:  # Users can supply their own checkpoint, so any revision is valid.
        return replace(spec, revision=profile.detector_revision)
    return _get_spec({spec.revision: spec}, "detector_revision", profile.detector_revision)


def get_convpool_spec(profile: Profile) -> ConvPoolSpec:
    return _get_spec(CONVPOOL_SPECS, "convpool_revision", profile.convpool_revision)


def get_encoder_spec(profile: Profile) -> EncoderSpec:
    return _get_spec(ENCODER_SPECS, "scene_revision", profile.scene_revision)


def list_model_specs(profile: Profile) -> list[ModelSpec]:
    return [get_detector_spec(profile), get_convpool_spec(profile), get_encoder_spec(profile)]


def _get_spec(specs: dict[str, SpecT], field_name: str, value: str) -> SpecT:
    if value not in specs:
        raise ModelError(
            f"The library's profile has {field_name}={value!r}, but this release of VideoToVecs "
            f"supports only {', '.join(specs)}. Install the release that created the profile."
        )
    return specs[value]
