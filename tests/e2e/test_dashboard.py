"""The dashboard in a real browser, on a service with keys. Any console error fails a test."""

import os
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.support.service_harness import run_fresh_service
from tests.support.synthetic_frames import generate_shot, generate_solid_frames
from tests.support.video_writer import write_video

WRITE_KEY, READ_KEY = "write-7c1e94b0d25a63f8", "read-3d8a60f1c94b27e5"
MARKUP = "<img src=x onerror=alert(1)>'\"</script>"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
TIMEOUT_MS = 180_000
DROP_FILE_SCRIPT = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""

pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="There is no chromium on PATH"
)


@pytest.fixture(scope="module")
def service():
    with run_fresh_service(api_keys=WRITE_KEY, read_keys=READ_KEY) as running:
        yield running


@pytest.fixture(scope="module")
def videos(service, tmp_path_factory):
    """A film of three shots, an excerpt that browsers cannot play, and an unrelated clip."""
    directory = tmp_path_factory.mktemp("clips")
    frames = generate_shot(1, 2) + generate_shot(2, 3) + generate_shot(3, 3)
    film = write_video(directory / "film.webm", frames, codec="libvpx")
    excerpt = write_video(directory / "excerpt.avi", frames[50:], codec="mpeg4")
    other = write_video(directory / "other.webm", generate_shot(4, 1), codec="libvpx")
    Image.fromarray(frames[-30]).save(directory / "last shot.png")
    return SimpleNamespace(
        film=service.api.add_video(film)["id"],
        excerpt=service.api.add_video(excerpt)["id"],
        other=service.api.add_video(other, title=MARKUP, genre=MARKUP, labels=MARKUP)["id"],
        query_image=directory / "last shot.png",
    )


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM, "CI must have chromium on PATH."
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as b:
        yield b


@pytest.fixture
def console_errors():
    """The errors in the browser console. A test that expects one removes it."""
    items = []
    yield items
    assert items == []


@pytest.fixture
def anonymous_page(browser, service, console_errors):
    with browser.new_context(base_url=str(service.api.base_url)) as context:
        context.set_default_timeout(TIMEOUT_MS)
        page = context.new_page()
        page.on(
            "console",
            lambda line: console_errors.append(line.text) if line.type == "error" else None,
        )
        page.on("pageerror", lambda error: console_errors.append(str(error)))
        yield page


@pytest.fixture
def page(anonymous_page):
    return sign_in(anonymous_page, WRITE_KEY)


def sign_in(page, key, path="/"):
    page.goto(path)
    page.get_by_label("Key").fill(key)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    return page


def consume_http_errors(console_errors, *statuses):
    assert [int(re.search(r"status of (\d+)", error)[1]) for error in console_errors] == list(
        statuses
    )
    console_errors.clear()


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def list_page_paths(videos):
    fixed = ["/", "/?needs_review=true", "/?status=failed", "/ui/search?q=discs", "/ui/clusters"]
    return [*fixed, "/ui/models", "/ui/status", f"/ui/videos/{videos.other}"]


def get_playback_time_s(page):
    page.wait_for_function("() => document.querySelector('video').readyState > 0")
    return page.locator("video").evaluate("video => video.currentTime")


def test_a_chosen_or_dropped_file_is_indexed_and_can_be_deleted(page, service, tmp_path):
    clip = write_video(tmp_path / "holiday.webm", generate_shot(9, 1), codec="libvpx")
    page.get_by_label("Add videos").set_input_files(clip)
    card = page.locator(".card.ready", has_text="holiday.webm")
    expect(card.locator("img")).not_to_have_js_property("naturalWidth", 0)

    page.evaluate(DROP_FILE_SCRIPT, ["again.webm", list(clip.read_bytes())])
    expect(page.get_by_role("status")).to_have_text("1 uploaded · 1 already in the library")

    video_id = card.get_attribute("id")
    page.goto(f"/ui/videos/{video_id}")
    page.once("dialog", lambda dialog: dialog.accept())
    with page.expect_navigation(url="/"):
        get_button(page, "Delete").click()
    assert service.api.get(f"/videos/{video_id}").status_code == 404


def test_a_dropped_directory_is_uploaded_without_its_system_files(page, service, tmp_path):
    for seed, name in enumerate(["trip/kept.webm", "@eaDir/preview.webm", "#recycle/old.webm"]):
        (path := tmp_path / "share" / name).parent.mkdir(parents=True)
        write_video(path, generate_shot(20 + seed, 1), codec="libvpx")
    (tmp_path / "share" / "Thumbs.db").write_bytes(b"thumbnails")
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(tmp_path / "share")], "dragOperationsMask": 1}
    for event_type in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": event_type, "x": 9, "y": 9, "data": data})
    card = page.locator(".card.ready", has_text="kept.webm")
    video_id = card.get_attribute("id")
    expect(page.get_by_role("status")).to_have_text("1 uploaded")
    service.api.delete(f"/videos/{video_id}").raise_for_status()


def test_failures_show_their_reason_and_can_be_retried(page, service, console_errors, tmp_path):
    page.evaluate(DROP_FILE_SCRIPT, ["empty.mp4", []])
    expect(page.locator("#uploads li .failure")).to_contain_text("empty")
    with page.expect_response("**/videos?filename=empty.mp4") as retry:
        page.locator("#uploads").get_by_text("Retry").click()
    expect(page.locator("#uploads li .failure")).to_be_visible()
    consume_http_errors(console_errors, retry.value.status, retry.value.status)

    content = write_video(tmp_path / "content.mp4", generate_solid_frames(1)).read_bytes()
    page.evaluate(DROP_FILE_SCRIPT, ["cut.mp4", list(content[:600])])
    card = page.locator(".card.failed", has_text="cut.mp4")
    video = service.api.get_json(f"/videos/{card.get_attribute('id')}")
    expect(card).to_contain_text(video["error"]["detail"])
    with page.expect_response(f"**/videos/{video['id']}/reprocess") as retried:
        get_button(card, "Retry").click()
    assert retried.value.status == 202


def test_filters_narrow_the_library(videos, page):
    page.reload()
    page.get_by_label("Genre filter").select_option(MARKUP)
    page.get_by_label("Label filter").fill(MARKUP)
    get_button(page, "Filter").click()
    expect(page.locator(".card .name")).to_have_text([MARKUP])


def test_a_reviewed_video_leaves_the_queue(videos, page, service):
    page.goto("/?needs_review=true")
    card = page.locator(f"#{videos.excerpt}")
    card.get_by_label("Genre").select_option("music")
    get_button(card, "Set").click()
    expect(card).to_have_count(0)
    assert service.api.get_json(f"/videos/{videos.excerpt}")["genre"] == "music"


def test_an_image_opens_the_video_at_the_shot_that_shows_it(videos, page):
    page.goto("/ui/search")
    page.get_by_label("By picture").set_input_files(videos.query_image)
    page.get_by_role("link", name="film.webm").click()
    page.wait_for_url("**/ui/videos/*")
    page.wait_for_load_state()
    assert 5 <= get_playback_time_s(page) <= 8


def test_text_search_ranks_as_the_api_does(videos, page, service):
    page.goto("/ui/search")
    page.get_by_label("What to look for").fill("green discs")
    page.keyboard.press("Enter")
    hits = [hit["video"] for hit in service.api.get_json("/search", q="green discs")["items"]]
    expect(page.locator(".card .name")).to_have_text([v["title"] or v["filename"] for v in hits])


def test_arrow_keys_step_through_the_shots(videos, page):
    page.goto(f"/ui/videos/{videos.film}")
    for key, time_s in [("ArrowRight", 2), ("ArrowRight", 5), ("ArrowLeft", 2)]:
        page.get_by_role("slider", name="Shots").press(key)
        assert get_playback_time_s(page) == pytest.approx(time_s, abs=0.1)


def test_a_video_shows_its_copy_and_its_neighbors_by_either_metric(videos, page, service):
    page.goto(f"/ui/videos/{videos.film}")
    expect(page.locator("#copies .name")).to_have_text(["excerpt.avi"])
    expect(page.locator("#similar .name").first).to_have_text("excerpt.avi")
    page.get_by_role("link", name="Objects (DFFM)").click()
    items = service.api.get_json(f"/videos/{videos.film}/similar", metric="dffm")["items"]
    distances = [f"distance {item['distance']:.3f}" for item in items]
    expect(page.locator(".neighbor small")).to_have_text(distances)


def test_keyframes_replace_a_file_that_cannot_be_played(videos, page, service):
    page.goto(f"/ui/videos/{videos.excerpt}")
    expect(page.locator("#fallback")).to_be_visible()
    page.locator(".keyframes button").last.click()
    last = service.api.get_json(f"/videos/{videos.excerpt}/shots")["items"][-1]["keyframes"][-1]
    assert last["image_url"].partition("?")[0] in page.locator("#fallback img").get_attribute("src")


def test_genre_labels_and_title_are_edited_in_place(videos, page, service):
    page.goto(f"/ui/videos/{videos.film}")
    genre = page.locator("#predicted-2 .name").inner_text()
    page.locator("#predicted-2").click()
    expect(page.locator("a.chip.own")).to_have_text(genre)
    for label in ("wrong", "drawn"):
        page.get_by_label("New label").fill(label)
        page.keyboard.press("Enter")
        expect(get_button(page, f"Remove {label}")).to_be_visible()
    get_button(page, "Remove wrong").click()
    expect(get_button(page, "Remove wrong")).to_have_count(0)
    get_button(page, "Rename").click()
    page.get_by_label("Title").fill("film.webm, renamed")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("film.webm, renamed")
    video = service.api.get_json(f"/videos/{videos.film}")
    assert (video["genre"], video["labels"]) == (genre, ["drawn"])


def test_genres_are_listed_imported_and_trained(videos, page, service):
    page.goto("/ui/models")
    page.get_by_label("Genre name").last.fill("abstract")
    get_button(page, "Save the list").click()
    expect(page.get_by_role("alert")).to_contain_text("saved")
    assert "abstract" in [genre["name"] for genre in service.api.get_json("/genres")["items"]]

    csv_text = f"id,genre\n{videos.film},abstract\n{videos.excerpt},abstract\nnone,abstract\n"
    file = {"name": "genres.csv", "mimeType": "text/csv", "buffer": csv_text.encode()}
    page.get_by_label("CSV file").set_input_files(file)
    get_button(page, "Import").click()
    expect(page.locator("output")).to_contain_text("Videos updated: 2. Unmatched rows: 1.")

    page.get_by_label("Method").select_option("linear")
    get_button(page, "Train").click()
    expect(page.locator("#classifiers tr", has_text="linear").first).to_be_visible()
    expect(page.locator("#classifiers")).not_to_have_attribute("data-busy", "")
    assert "linear" in [item["method"] for item in service.api.get_json("/classifiers")["items"]]


def test_clusters_are_made_on_request_and_lead_to_their_members(videos, page, service):
    page.goto("/ui/clusters")
    page.get_by_label("Number of clusters").fill("2")
    get_button(page, "Cluster again").click()
    expect(page.locator(".cluster")).to_have_count(2)
    page.locator(".cluster h2").first.click()
    expect(page.locator(".card")).to_have_count(
        service.api.get_json("/clusters")["items"][0]["size"]
    )


def test_every_page_fits_a_phone_and_keeps_markup_as_text(videos, page):
    page.set_viewport_size({"width": 360, "height": 740})
    for path in list_page_paths(videos):
        response = page.goto(path)
        assert response.ok, path
        assert "frame-ancestors 'none'" in response.headers["content-security-policy"]
        assert "unsafe" not in response.headers["content-security-policy"]
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        assert page.locator("img[src=x]").count() == 0, path
    expect(page.locator("h1")).to_have_text(MARKUP)


def test_an_error_is_a_page_with_the_reason(page, service, console_errors):
    page.goto("/ui/videos/none")
    expect(page.locator("#problem")).to_have_text(service.api.get("/videos/none").json()["detail"])
    consume_http_errors(console_errors, 404)


def test_the_reference_calls_the_api_and_needs_no_other_host(page, service):
    request_urls = []
    page.on("request", lambda request: request_urls.append(request.url))
    page.goto("/docs")
    page.get_by_text("Get the genre list").click()
    get_button(page, "Try it out").click()
    get_button(page, "Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("music")
    assert [
        url for url in request_urls if not url.startswith((str(service.api.base_url), "data:"))
    ] == []


def test_signing_in_leads_back_to_the_page_and_signing_out_ends_it(anonymous_page, console_errors):
    sign_in(anonymous_page, "not the key", "/ui/status")
    expect(anonymous_page.get_by_role("alert")).to_contain_text("does not know that key")
    consume_http_errors(console_errors, 403)
    sign_in(anonymous_page, WRITE_KEY, "/ui/status")
    expect(anonymous_page.locator("h1")).to_have_text("Status")
    (cookie,) = anonymous_page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert WRITE_KEY not in cookie["value"]
    get_button(anonymous_page, "Sign out").click()
    expect(anonymous_page.get_by_label("Key")).to_be_visible()
    assert anonymous_page.request.get("/videos").status == 401


@pytest.mark.parametrize("target", ["//localhost:1/", "/\\localhost:1", "http://localhost:1"])
def test_signing_in_never_leads_to_another_site(service, target):
    response = service.api.post(
        "/ui/sign-in",
        params={"next": target},
        data={"key": READ_KEY},
        headers={"Sec-Fetch-Site": "same-origin"},
    )
    service.api.cookies.clear()
    assert response.headers["location"] == "/"


def test_a_read_key_searches_but_sees_no_editing_controls(videos, anonymous_page):
    page = sign_in(anonymous_page, READ_KEY)
    for path in list_page_paths(videos):
        assert page.goto(path).ok
        assert page.locator("[data-request], #files, #import, #genre-list").count() == 0, path
    page.goto("/ui/search")
    page.get_by_label("By picture").set_input_files(videos.query_image)
    expect(page.locator(".card")).to_have_count(3)


def test_a_page_on_another_port_cannot_use_the_cookie(
    videos, page, service, console_errors, tmp_path
):
    api = str(service.api.base_url).rstrip("/")
    (tmp_path / "index.html").write_text(
        f'<link rel="icon" href="data:,"><img src="{api}/videos/{videos.film}/thumbnail">'
        f'<form method="post" action="{api}/videos/{videos.film}/reprocess"><button>Go</button>'
    )
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as s:
        threading.Thread(target=s.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{s.server_port}/")
        width = page.locator("img").evaluate("image => image.naturalWidth")
        with page.expect_response("**/reprocess") as posted:
            get_button(page, "Go").click()
        page.wait_for_url("**/reprocess")  # Closing a page in mid-navigation can hang.
        page.close()
        s.shutdown()
    assert (width, posted.value.status) == (0, 401)
    console_errors.clear()
