"""Label CSVs as users make them."""

import pytest

from tests.support.processes import run_command


@pytest.fixture
def api(servers):
    with servers.run_service(workers=False, max_genres=22, max_metadata_bytes=100) as service:
        for name in ("IMG_0001.MOV", "b.mp4", "Été.mp4", "twin.mp4", "TWIN.mp4"):
            params = {"filename": name, "metadata": '{"kept": 1}'}
            service.api.post("/videos", params=params, content=name.encode()).raise_for_status()
        yield service.api


def read_videos(api):
    return {video["filename"]: video for video in api.iterate_videos()}


def import_csv(api, text):
    """Return the response, after checking that a dry run gives the same and changes nothing."""
    before = read_videos(api)
    dry_run = api.post("/labels?dry_run=true", content=text).json()
    assert read_videos(api) == before
    assert api.post("/labels", content=text).json() == dry_run
    return dry_run


def test_synonyms_of_genre_apply_only_without_a_genre_column(api):
    for header, genre in (("Genres", "pottery"), ("Category", "news")):
        report = import_csv(api, f"file,{header},Notes\nb.mp4,{genre},x\n")
        assert (report["ignored_columns"], read_videos(api)["b.mp4"]["genre"]) == (["Notes"], genre)
        assert report["created_genres"] == (["pottery"] if genre == "pottery" else [])
    report = import_csv(api, "file,Category,genre\nb.mp4,travel,music\n")
    assert (report["ignored_columns"], read_videos(api)["b.mp4"]["genre"]) == (
        ["Category"],
        "music",
    )


def test_titles_metadata_and_labels_are_imported(api):
    import_csv(api, "file,Title,Metadata.Shot By,labels\nb.mp4,Final,Ann,goal; rain\n")
    video = read_videos(api)["b.mp4"]
    assert (video["title"], video["labels"]) == ("Final", ["goal", "rain"])
    assert video["metadata"] == {"kept": 1, "Shot By": "Ann"}


def test_file_names_match_in_any_case_unless_ambiguous(api):
    rows = ["img_0001.mov,music", "éTÉ.MP4,music", "Twin.mp4,music", "TWIN.mp4,news"]
    report = import_csv(api, "\n".join(["file,genre", *rows]))
    assert [row["row"] for row in report["unmatched"]] == [4]
    genres = {name: video["genre"] for name, video in read_videos(api).items() if video["genre"]}
    assert genres == {"IMG_0001.MOV": "music", "Été.mp4": "music", "TWIN.mp4": "news"}


def test_row_numbers_under_id_are_ignored_but_an_unknown_video_id_is_not(api):
    report = import_csv(api, f"id,file,genre\n1,b.mp4,music\nv{'0' * 16},twin.mp4,news\n")
    assert (report["updated"], [row["row"] for row in report["unmatched"]]) == (1, [3])
    assert read_videos(api)["b.mp4"]["genre"] == "music"


@pytest.mark.parametrize(
    "text",
    [
        'file,labels\nb.mp4,"goal\ntwin.mp4,rain\nTWIN.mp4,12" record\n',
        'notes,file,labels\n"open,b.mp4,goal\nsay ",twin.mp4,rain\n',
        'external_id,labels\nc-1,"goal\nc-2,rain"\n',
    ],
)
def test_a_stray_quotation_mark_is_reported_with_its_row(api, text):
    error = import_csv(api, text)
    assert (error["status"], error["detail"][:6]) == (422, "Row 2 ")


def test_limits_are_reported_with_their_row(api):
    error = import_csv(api, "file,genre\nb.mp4,one\ntwin.mp4,two\nTWIN.mp4,three\n")
    assert (error["code"], error["detail"][:6]) == ("too_many_genres", "Row 4 ")
    report = import_csv(api, f"file,metadata.k\nb.mp4,{'x' * 85}\ntwin.mp4,short\n")
    assert (report["updated"], [row["row"] for row in report["unmatched"]]) == (1, [2])


def test_add_sends_every_column(api, tmp_path):
    (tmp_path / "New.mp4").write_bytes(b"new")
    (tmp_path / "rows.csv").write_text("file,title,metadata.k,Notes\nnew.MP4,Hello,v,x\n")
    arguments = ("add", tmp_path / "New.mp4", "--labels", tmp_path / "rows.csv", "--no-wait")
    assert "Ignored columns: Notes." in run_command(*arguments, url=api.base_url).stdout
    video = read_videos(api)["New.mp4"]
    assert (video["title"], video["metadata"]) == ("Hello", {"k": "v"})
