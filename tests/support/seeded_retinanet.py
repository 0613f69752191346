"""Random RetinaNet weights, for tests and benchmarks that run without the published checkpoint.

Usage: python -m tests.support.seeded_retinanet CHECKPOINT.pth

The network outputs tens of detections or more for an image, unrelated to its content.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.models.detection import retinanet_resnet50_fpn_v2

from videotovecs.inference.detectors.coco import CATEGORY_IDS

_RESIDUAL_GAIN = 0.2
"""Attenuates the residual branches, which keeps activations within the range of float16."""
_LOGIT_STD = 2
_SAMPLE_DETECTION_COUNT = 5
"""This many anchors of the sample image get a score of 0.5 or more."""
_UNANNOTATED_CATEGORY_BIAS = -30
"""Like the trained network, the seeded one never predicts an unannotated category."""


def write_checkpoint(path):
    """Save a state dict in the format of torchvision's published checkpoint."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        model = retinanet_resnet50_fpn_v2().eval()
        for name, module in model.named_modules():
            if isinstance(module, torch.nn.BatchNorm2d | torch.nn.GroupNorm):
                _randomize_normalization(module, _RESIDUAL_GAIN if name.endswith("bn3") else 1)
        _calibrate_logits(model)
    torch.save(model.state_dict(), path)


def generate_image(height, width, seed=0):
    """Return low-frequency color noise of shape (height, width, 3)."""
    noise = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), dtype=np.uint8)
    return np.array(Image.fromarray(noise).resize((width, height), Image.Resampling.BICUBIC))


def build_reference_model(state_dict, profile):
    """Return torchvision's network, with the input size and score threshold of `profile`."""
    model = retinanet_resnet50_fpn_v2(
        score_thresh=profile.score_threshold,
        min_size=profile.detector_size,
        max_size=profile.detector_size * 1333 / 800,  # The ratio of torchvision's defaults.
    )
    model.load_state_dict(state_dict)
    return model.eval().requires_grad_(False)


def _randomize_normalization(layer, gain):
    """Give each tensor distinct values, so that a parity test detects swapped tensors."""
    layer.weight.uniform_(0.8, 1.2).mul_(gain)
    layer.bias.normal_(0, 0.05)
    if isinstance(layer, torch.nn.BatchNorm2d):
        layer.running_mean.normal_(0, 0.05)
        layer.running_var.uniform_(0.8, 1.2)


def _calibrate_logits(model):
    """Scale and shift the classification layer, so that a sample image has a few detections."""
    sample = torch.from_numpy(generate_image(256, 320)).permute(2, 0, 1) / 255
    pyramid = list(model.backbone(model.transform.normalize(sample)[None]).values())
    head = model.head.classification_head
    head.cls_logits.bias.zero_()
    logits = head(pyramid)[..., CATEGORY_IDS]
    scale = _LOGIT_STD / logits.std()
    head.cls_logits.weight.mul_(scale)
    biases = head.cls_logits.bias.view(head.num_anchors, -1)
    biases.fill_(_UNANNOTATED_CATEGORY_BIAS)
    biases[:, CATEGORY_IDS] = -scale * logits.flatten().topk(_SAMPLE_DETECTION_COUNT).values[-1]


if __name__ == "__main__":
    write_checkpoint(Path(sys.argv[1]))
