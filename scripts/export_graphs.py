"""Export the ONNX graphs that the package ships, without their weights.

Usage: python -m scripts.export_graphs [NAME ...]
"""

import argparse
import gzip
import hashlib
import io

import onnx
import torch
import torchvision
from safetensors.torch import load_file
from transformers import DetrForObjectDetection, SiglipModel

from scripts import onnx_fusions, torch_wrappers
from videotovecs.inference.registry import CONVPOOL, DETR, RETINANET, SIGLIP
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings

BATCH_AXIS = {0: "batch"}
BATCH_AND_SIZE_AXES = {0: "batch", 1: "height", 2: "width"}
EXAMPLE_BATCH_SIZE = 2
"""With 1, the tracer could treat the batch axis as broadcast."""
CONVPOOL_LAYER_COUNT = 9
"""VGG-16's layers up to the ReLU after its fourth convolution."""


def export_detr(cache):
    detr = onnx_fusions.replace_frozen_batch_norm(load_pretrained(DetrForObjectDetection, DETR))
    inputs, output_names = {"images": create_example_images(96, 128)}, ["probabilities", "boxes"]
    model = trace_module(torch_wrappers.Detr(detr), inputs, BATCH_AND_SIZE_AXES, output_names)
    return strip_weights(model, load_file(cache.fetch_file(DETR)))


def export_retinanet(cache):
    retinanet = torchvision.models.detection.retinanet_resnet50_fpn_v2()
    tensors = {
        name: tensor
        for name, tensor in retinanet.state_dict().items()
        if tensor.is_floating_point()
    }
    for tensor in tensors.values():
        tensor.uniform_(0, 0.001)  # `strip_weights` requires only that no two tensors are equal.
    inputs = {
        "images": create_example_images(60, 80),
        "size": torch.tensor([150, 200]),
        "padded_size": torch.tensor([160, 224]),
    }
    output_names = ["logits", "deltas", "level_indexes", "anchor_indexes"]
    module = torch_wrappers.RetinaNet(retinanet)
    return strip_weights(trace_module(module, inputs, BATCH_AND_SIZE_AXES, output_names), tensors)


def export_convpool(cache):
    tensors = load_file(cache.fetch_file(CONVPOOL))
    layers = torchvision.models.vgg16().features[:CONVPOOL_LAYER_COUNT]
    layers.load_state_dict({name.removeprefix("features."): tensors[name] for name in tensors})
    size_px = CONVPOOL.default_crop_size_px
    inputs = {"images": create_example_images(size_px, size_px)}
    model = trace_module(torch_wrappers.ConvPool(layers), inputs, BATCH_AND_SIZE_AXES, ["vectors"])
    return strip_weights(model, tensors)


def export_siglip_image(cache):
    module = torch_wrappers.SiglipImage(load_pretrained(SiglipModel, SIGLIP).vision_model)
    inputs = {"images": create_example_images(SIGLIP.image_size_px, SIGLIP.image_size_px)}
    model = trace_module(module, inputs, BATCH_AXIS, ["vectors"])
    return strip_weights(model, load_file(cache.fetch_file(SIGLIP)))


def export_siglip_text(cache):
    module = torch_wrappers.SiglipText(load_pretrained(SiglipModel, SIGLIP).text_model)
    inputs = {"tokens": torch.ones(EXAMPLE_BATCH_SIZE, SIGLIP.token_count, dtype=torch.int64)}
    model = trace_module(module, inputs, BATCH_AXIS, ["vectors"])
    return strip_weights(model, load_file(cache.fetch_file(SIGLIP)))


EXPORTERS = {
    DETR.graph: export_detr,
    RETINANET.graph: export_retinanet,
    CONVPOOL.graph: export_convpool,
    SIGLIP.image_graph: export_siglip_image,
    SIGLIP.text_graph: export_siglip_text,
}


def load_pretrained(model_class, spec):
    return model_class.from_pretrained(
        spec.repository,
        revision=spec.revision,
        attn_implementation=onnx_fusions.ATTENTION_IMPLEMENTATION,
    )


def create_example_images(height, width):
    return torch.zeros(EXAMPLE_BATCH_SIZE, height, width, 3, dtype=torch.uint8)


def trace_module(module, inputs, first_input_axes, output_names):
    """Export without constant folding, so that each initializer equals a published tensor."""
    buffer = io.BytesIO()
    dynamic_axes = {next(iter(inputs)): first_input_axes} | dict.fromkeys(output_names, BATCH_AXIS)
    torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        buffer,
        dynamo=False,
        do_constant_folding=False,
        opset_version=onnx_fusions.OPSET_VERSION,
        input_names=list(inputs),
        output_names=output_names,
        dynamic_axes=dynamic_axes,
    )
    return onnx.load_from_string(buffer.getvalue())


def strip_weights(model, tensors):
    """Rename each initializer after the entry of `tensors` with equal data, and remove its data."""
    names_by_digest = {
        hashlib.sha256(tensor.numpy().tobytes()).digest(): name for name, tensor in tensors.items()
    }
    new_names = {}
    for initializer in model.graph.initializer:
        tensor_name = names_by_digest[hashlib.sha256(initializer.raw_data).digest()]
        new_names[initializer.name] = tensor_name
        initializer.name = tensor_name
        initializer.ClearField("raw_data")
    for node in model.graph.node:
        node.input[:] = [new_names.get(name, name) for name in node.input]
        node.ClearField("doc_string")
    model.graph.ClearField("value_info")
    return model


def main():
    graphs = {graph.name: graph for graph in EXPORTERS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(graphs), help=", ".join(graphs))
    cache = ModelCache.from_settings(Settings())
    onnx_fusions.register_operators()
    for name in parser.parse_args().names:
        graph = graphs[name]
        with torch.no_grad():
            model = EXPORTERS[graph](cache)
        size_bytes = graph.path.write_bytes(gzip.compress(model.SerializeToString(), mtime=0))
        print(f"{name}: {len(model.graph.initializer)} tensors, {size_bytes} bytes")


if __name__ == "__main__":
    main()
