"""Wraps the PyTorch models to accept uint8 images, and to return only the outputs in use."""

from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from videotovecs.inference.detectors.retinanet import MAX_CANDIDATES_PER_LEVEL


class Normalization(NamedTuple):
    """Per channel, for pixel values in 0..1."""

    mean: tuple[float, float, float]
    std: tuple[float, float, float]


IMAGENET_NORMALIZATION = Normalization((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
SIGLIP_NORMALIZATION = Normalization((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))


def normalize_images(images, normalization):
    """Convert uint8 (n, height, width, 3) to float32 (n, 3, height, width)."""
    mean, std = (255 * torch.tensor(values).view(3, 1, 1) for values in normalization)
    return (images.float().permute(0, 3, 1, 2) - mean) / std


class Wrapper(nn.Module):
    def __init__(self, original):
        super().__init__()
        self.original = original


class Detr(Wrapper):
    def forward(self, images):
        output = self.original(normalize_images(images, IMAGENET_NORMALIZATION))
        return output.logits.softmax(-1)[..., :-1], output.pred_boxes


class ConvPool(Wrapper):
    def forward(self, images):
        return self.original(normalize_images(images, IMAGENET_NORMALIZATION)).mean((2, 3))


class SiglipImage(Wrapper):
    def forward(self, images):
        return self.original(normalize_images(images, SIGLIP_NORMALIZATION)).pooler_output


class SiglipText(Wrapper):
    def forward(self, tokens):
        return self.original(tokens).pooler_output


class RetinaNet(Wrapper):
    """A level's top k scores belong to its top k anchors, so only those are copied to the host."""

    def forward(self, images, size, padded_size):
        pixels = functional.interpolate(
            normalize_images(images, IMAGENET_NORMALIZATION), (size[0], size[1]), mode="bilinear"
        )
        pixels = functional.pad(pixels, (0, padded_size[1] - size[1], 0, padded_size[0] - size[0]))
        pyramid = self.original.backbone(pixels).values()
        level_outputs = [
            self.select_top_anchors(level_index, features)
            for level_index, features in enumerate(pyramid)
        ]
        return tuple(torch.cat(tensors, dim=1) for tensors in zip(*level_outputs, strict=True))

    def select_top_anchors(self, level_index, features):
        head_outputs = self.original.head([features])
        logits, deltas = head_outputs["cls_logits"], head_outputs["bbox_regression"]
        anchor_count = torch.min(torch.tensor(MAX_CANDIDATES_PER_LEVEL), logits.size(1))
        anchor_indexes = logits.amax(2).topk(anchor_count).indices
        logits = logits.gather(1, anchor_indexes[..., None].expand(-1, -1, logits.size(2)))
        deltas = deltas.gather(1, anchor_indexes[..., None].expand(-1, -1, 4))
        return logits, deltas, torch.full_like(anchor_indexes, level_index), anchor_indexes
