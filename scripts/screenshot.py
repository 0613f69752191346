"""Makes the README's screenshot, from openly licensed clips only.

python -m scripts.screenshot CLIPS_DIRECTORY docs/dashboard.jpg
"""

import shutil
from itertools import takewhile
from pathlib import Path

import av
import typer
from playwright.sync_api import sync_playwright

from tests.support.api_client import ServiceClient
from tests.support.processes import create_temporary_directory
from tests.support.service_harness import run_fresh_service
from tests.support.video_writer import write_video

FILM = "big_buck_bunny_0_30.webm"
OTHERS = {
    "tears-of-steel-battle-clip-medium.webm": "Tears of Steel",
    "one-by-one-person-detection.mp4": "People, one by one",
    "car-detection.mp4": "Car park",
    "bottle-detection.mp4": "Bottles",
}


def write_excerpt(source: Path, start_s: float, end_s: float, output: Path) -> Path:
    with av.open(source) as container:
        frames = takewhile(lambda frame: frame.time < end_s, container.decode(video=0))
        images = [frame.to_ndarray(format="rgb24") for frame in frames if frame.time >= start_s]
        return write_video(output, images, fps=container.streams.video[0].guessed_rate)


def add_videos(api: ServiceClient, clips: Path) -> str:
    """Add the clips and an excerpt of the film. Return the URL of the film's page."""
    for name, title in OTHERS.items():
        api.add_video(clips / name, title=title)
    with create_temporary_directory() as directory:
        excerpt = write_excerpt(clips / FILM, 10, 22, directory / "excerpt.mp4")
        api.add_video(excerpt, title="An excerpt")
    film = api.add_video(clips / FILM, title="Big Buck Bunny", labels=["forest", "open movie"])
    return str(api.base_url.join(f"/ui/videos/{film['id']}"))


def capture_page(url: str, output: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 760}, color_scheme="dark")
        page.goto(url)
        page.locator(".keyframes li").nth(2).locator("button").click()
        page.wait_for_function("() => document.querySelector('video').readyState === 4")
        page.wait_for_load_state("networkidle")
        card = page.locator(".neighbor").first.bounding_box()
        area = {"x": 0, "y": 0, "width": 1440, "height": card["y"] + card["height"] + 14}
        page.screenshot(path=output, quality=82, full_page=True, clip=area)


def main(clips: Path, output: Path) -> None:
    with run_fresh_service() as service:
        capture_page(add_videos(service.api, clips), output)


if __name__ == "__main__":
    typer.run(main)
