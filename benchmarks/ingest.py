"""Time from upload to `ready`, beside the paper's pipeline built from stock parts.

Usage: python -m benchmarks.ingest DIRECTORY [--clips 20] [--seed 0]

DIRECTORY holds clips/ and msrvtt/. The baseline needs the `reference` dependency group: it is
PySceneDetect, a seek to each shot's middle frame, and torchvision's RetinaNet at its default size.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import cv2
import scenedetect
import torch
from torchvision.models.detection import retinanet_resnet50_fpn_v2

from benchmarks.measurement import describe_machine
from benchmarks.retrieval_quality import index_files
from benchmarks.shot_speed import write_1080p_video
from tests.support.service_harness import run_fresh_service


def run_baseline(model, path):
    """Return the number of keyframes."""
    shots = scenedetect.detect(str(path), scenedetect.ContentDetector(), start_in_scene=True)
    capture = cv2.VideoCapture(str(path))
    for start, end in shots:
        capture.set(cv2.CAP_PROP_POS_FRAMES, (start.frame_num + end.frame_num) // 2)
        image = cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB)
        with torch.inference_mode():
            model([torch.from_numpy(image).permute(2, 0, 1) / 255])
    return len(shots)


def compare_with_baseline(name, paths, model, api):
    start_time = time.perf_counter()
    baseline_count = sum(run_baseline(model, path) for path in paths)
    baseline_end_time = time.perf_counter()
    videos = index_files(api, paths).values()
    duration_s, baseline_s = time.perf_counter() - baseline_end_time, baseline_end_time - start_time
    assert all(video["status"] == "ready" for video in videos)
    keyframe_count = sum(
        len(api.get_json(f"/videos/{video['id']}/features")["keyframes"]) for video in videos
    )
    print(
        f"{name}: {duration_s:.1f} s for {keyframe_count} keyframes; "
        f"stock {baseline_s:.1f} s for {baseline_count}; "
        f"{baseline_s / duration_s:.2f} times as fast",
        flush=True,
    )
    api.wait_until_idle()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--clips", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--film", type=Path, help="A 1080p film, in place of a generated one.")
    arguments = parser.parse_args()
    all_clips = sorted((arguments.directory / "msrvtt").glob("*.mp4"))
    warm_up, *clips = random.Random(arguments.seed).sample(all_clips, arguments.clips + 1)
    # Random weights take as long as trained ones.
    model = retinanet_resnet50_fpn_v2(weights=None, weights_backbone=None).eval()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as work_directory, run_fresh_service() as service:
        film = arguments.film or write_1080p_video(
            arguments.directory, Path(work_directory) / "film.mp4"
        )
        with torch.inference_mode():
            model([torch.zeros(3, 224, 298)])
        service.api.add_video(warm_up)
        service.api.wait_until_idle()
        compare_with_baseline("1080p film", [film], model, service.api)
        compare_with_baseline(f"{len(clips)} short clips", clips, model, service.api)


if __name__ == "__main__":
    main()
