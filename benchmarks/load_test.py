"""Errors and the API's memory under load: queries during ingest, waiters, and a huge upload.

Usage: python -m benchmarks.load_test [--seconds 300] [--clients 32] [--waiters 200]
"""

import argparse
import asyncio
import itertools
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import httpx
import numpy as np

from benchmarks.measurement import get_peak_memory_gb
from tests.support.api_client import REQUEST_TIMEOUT_S
from tests.support.service_harness import run_fresh_service
from tests.support.video_fixtures import create_unique_video

QUERIES = ("", "/similar", "/similar?metric=dffm", "/category", "/shots", "/thumbnail", "/copies")


async def generate_load(service, video_ids, work_directory, arguments):
    responses, memory = Counter(), []
    deadline, api = (
        time.monotonic() + arguments.seconds,
        service.process.find_child("videotovecs.cli"),
    )
    long_video_id = service.api.upload_video(
        create_unique_video(work_directory, shot_count=60), wait=0, priority="low"
    ).json()["id"]

    async def repeat_request(send_request):
        async with httpx.AsyncClient(
            base_url=service.api.base_url, timeout=REQUEST_TIMEOUT_S, verify=False
        ) as client:
            while time.monotonic() < deadline:
                try:
                    responses[(await send_request(client)).status_code] += 1
                except httpx.TransportError as error:
                    responses[type(error).__name__] += 1

    async def send_query(client):
        return await client.get(f"/videos/{random.choice(video_ids)}{random.choice(QUERIES)}")

    async def send_long_poll(client):
        await asyncio.sleep(random.random())
        await client.post(f"/videos/{long_video_id}/reprocess?priority=low")
        return await client.get(
            f"/videos/{long_video_id}?wait={max(deadline - time.monotonic(), 0)}"
        )

    async def send_upload(client):
        memory.append(api.memory_info().rss / 1e6)
        return await client.post(
            "/videos?wait=10", content=create_unique_video(work_directory).read_bytes()
        )

    senders = (
        [send_query] * arguments.clients + [send_long_poll] * arguments.waiters + [send_upload]
    )
    await asyncio.gather(*map(repeat_request, senders))
    fifths = [round(part.max()) for part in np.array_split(np.array(memory), 5)]
    print(
        f"Responses: {dict(responses)}. The API's memory in each fifth of the run, in MB: {fifths}"
    )


def measure_large_upload(service):
    api = service.process.find_child("videotovecs.cli")
    peak, written = get_peak_memory_gb(api), api.io_counters().write_bytes
    service.api.post("/videos", content=itertools.repeat(bytes(10**6), 2000)).raise_for_status()
    print(
        f"A 2 GB upload adds {(get_peak_memory_gb(api) - peak) * 1000:.0f} MB "
        f"to the API's peak memory, and writes "
        f"{(api.io_counters().write_bytes - written) / 1e9:.2f} GB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--waiters", type=int, default=200)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work_directory, run_fresh_service() as service:
        video_ids = [
            service.api.add_video(create_unique_video(Path(work_directory)))["id"]
            for _ in range(12)
        ]
        measure_large_upload(service)
        asyncio.run(generate_load(service, video_ids, Path(work_directory), arguments))


if __name__ == "__main__":
    main()
