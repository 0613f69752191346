"""Measure the GPU path's parity with the CPU, and its throughput relative to eager torchvision.

Usage: python -m benchmarks.gpu [--real IMAGE_DIRECTORY] [--smoke]

By default all weights and images are generated from seeds, so it needs no network.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from PIL import Image

from tests.support import seeded_retinanet
from videotovecs.algorithms.types import l2_normalize
from videotovecs.inference.detectors.loader import load_detector
from videotovecs.inference.feature_extractor import FeatureExtractor
from videotovecs.inference.registry import (
    CONVPOOL,
    SIGLIP,
    build_default_profile,
    get_detector_spec,
)
from videotovecs.inference.runtime.device import RuntimeConfig, select_device
from videotovecs.inference.runtime.graph_loader import load_graph
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings

IMAGE_HEIGHT, IMAGE_WIDTH = 720, 1280
TARGET_SPEEDUP = 3
TARGET_COSINE_SIMILARITY = 0.999
ITERATION_COUNT = 30
SMOKE_DETECTOR_SIZE_PX = 160
WEIGHT_STD = 0.02
"""The usual initialization of a transformer, which keeps activations in the range of float16."""


def create_seeded_cache(directory):
    cache = ModelCache(directory, directory / "retinanet.pth")
    seeded_retinanet.write_checkpoint(cache.retinanet_weights)
    write_seeded_weights(SIGLIP.image_graph, cache.get_path(SIGLIP))
    write_seeded_weights(CONVPOOL.graph, cache.get_path(CONVPOOL))
    return cache


def write_seeded_weights(graph, output_path):
    rng, tensors = np.random.default_rng(0), {}
    for tensor in load_graph(graph).graph.initializer:
        is_gain = "norm" in tensor.name and tensor.name.endswith("weight")
        tensors[tensor.name] = is_gain + WEIGHT_STD * rng.standard_normal(tensor.dims, np.float32)
    output_path.parent.mkdir(parents=True)
    safetensors.numpy.save_file(tensors, output_path)


def load_images(image_directory, image_count):
    if image_directory is None:
        return [
            seeded_retinanet.generate_image(IMAGE_HEIGHT, IMAGE_WIDTH, seed)
            for seed in range(image_count)
        ]
    paths = islice(cycle(sorted(image_directory.glob("*.jpg"))), image_count)
    size = (IMAGE_WIDTH, IMAGE_HEIGHT)
    return [np.array(Image.open(path).convert("RGB").resize(size)) for path in paths]


def build_torchvision_detector(cache, profile, device):
    """Return a function whose input and output are in host memory, like the product's detector."""
    state_dict = safetensors.torch.load_file(cache.fetch_file(get_detector_spec(profile)))
    model = seeded_retinanet.build_reference_model(state_dict, profile).to(device)

    @torch.inference_mode()
    def detect_objects(images):
        inputs = [torch.from_numpy(image).to(device).permute(2, 0, 1) / 255 for image in images]
        return [[tensor.cpu() for tensor in output.values()] for output in model(inputs)]

    return detect_objects


def measure_throughput(process_batch, images, iteration_count):
    """Return keyframes per second, after one warm-up iteration."""
    process_batch(images)
    start_time = time.perf_counter()
    for _ in range(iteration_count):
        process_batch(images)
    return iteration_count * len(images) / (time.perf_counter() - start_time)


def compute_min_cosine_similarity(actual_features, expected_features, field_name):
    actual, expected = (
        l2_normalize(np.stack([getattr(keyframe, field_name) for keyframe in features]))
        for features in (actual_features, expected_features)
    )
    # Half the squared distance, unlike a dot product, treats two all-zero DFFMs as equal.
    return 1 - float(np.square(actual - expected).sum(axis=1).max()) / 2


def print_comparison(cache, profile, runtime, images, iteration_count):
    cpu_runtime = RuntimeConfig("cpu", runtime.thread_count)
    expected_features = FeatureExtractor(cache, profile, cpu_runtime).extract(images)
    baseline_throughput = measure_throughput(
        build_torchvision_detector(cache, profile, runtime.device), images, iteration_count
    )
    print(f"eager torchvision: {baseline_throughput:.1f} keyframes/s")
    for precision in ("fp32", "fp16"):
        runtime = replace(runtime, precision=precision)
        extractor = FeatureExtractor(cache, profile, runtime)
        detector_throughput = measure_throughput(
            load_detector(cache, profile, runtime).detect, images, iteration_count
        )
        features = extractor.extract(images)
        extractor_throughput = measure_throughput(extractor.extract, images, iteration_count)
        speedup = detector_throughput / baseline_throughput
        print(
            f"{precision} detector: {detector_throughput:.1f} keyframes/s,"
            f" {speedup:.2f} times torchvision (target {TARGET_SPEEDUP})\n"
            f"{precision} all models: {extractor_throughput:.1f} keyframes/s\n"
            f"{precision} minimum cosine similarity to the CPU (target {TARGET_COSINE_SIMILARITY}):"
            f" DFFM {compute_min_cosine_similarity(features, expected_features, 'dffm'):.5f},"
            f" scene {compute_min_cosine_similarity(features, expected_features, 'scene'):.5f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path, help="use real weights, and this directory's JPEGs")
    parser.add_argument("--smoke", action="store_true", help="run one small iteration on the CPU")
    arguments, settings = parser.parse_args(), Settings()
    device = select_device("cpu" if arguments.smoke else "cuda")
    runtime = RuntimeConfig(device, settings.thread_count)
    images = load_images(arguments.real, runtime.batch_size)
    device_name = "CPU" if arguments.smoke else torch.cuda.get_device_name()
    print(f"{device_name}, {IMAGE_WIDTH}x{IMAGE_HEIGHT} images in batches of {len(images)}")
    with tempfile.TemporaryDirectory() as directory:
        if arguments.real:
            cache = ModelCache.from_settings(settings)
        else:
            cache = create_seeded_cache(Path(directory))
        profile = build_default_profile("retinanet", cache.retinanet_weights)
        if arguments.smoke:
            profile = replace(profile, detector_size=SMOKE_DETECTOR_SIZE_PX)
        print_comparison(cache, profile, runtime, images, 1 if arguments.smoke else ITERATION_COUNT)


if __name__ == "__main__":
    main()
