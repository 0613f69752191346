import pytest

from videotovecs.exceptions import InvalidInputError
from videotovecs.services.taxonomy.csv_parser import parse_csv

EXPECTED_ROWS = [
    (("file", "a.mp4"), "Sports", ["goal", "crowd"]),
    (("file", "é b.mp4"), None, ["rain"]),
]


def parse_rows(body):
    return list(parse_csv(body).rows)


@pytest.mark.parametrize(
    "text",
    [
        "file,genre,labels\na.mp4,Sports,goal|crowd\né b.mp4,,rain\n",
        'file,genre,tags\na.mp4,Sports,"goal, crowd"\né b.mp4,,rain',
        "\ufeffFile;Genre;Labels\r\na.mp4;Sports;goal, crowd\r\né b.mp4;;rain\r\n;;\r\n",
        "file\tgenre\tlabels\ra.mp4\tSports\tgoal,crowd\ré b.mp4\t\train\r",
        "Ours, 2026\n\n FILE , genre ,labels,\n\n a.mp4 , Sports , goal | crowd|,\né b.mp4,,rain",
        "sep=;\nnotes;file;genre;labels\nx;a.mp4;Sports;goal|crowd\n;é b.mp4;;rain\n",
        '"file", "genre", "labels"\n"a.mp4" , "Sports", "goal\ncrowd"\n"é b.mp4", "", "rain"\n',
        "file,genre,labels\na.mp4,Sports,goal|crowd\nfile,genre,labels\né b.mp4,,rain\n",
    ],
)
def test_every_csv_dialect_gives_the_same_rows(text):
    rows = parse_rows(text.encode())
    assert [(row.key, row.values.get("genre"), row.labels) for row in rows] == EXPECTED_ROWS


def test_rows_are_numbered_as_a_spreadsheet_shows_them():
    assert [row.number for row in parse_rows(b'Title\n\nid,labels\nv1,"a\nb"\n\nv2,c\n')] == [
        4,
        6,
    ]


def test_unquoted_commas_are_detected():
    assert [row.has_extra_cells for row in parse_rows(b"id,labels\nv1,a,b\nv2,a,\n")] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("body", "expected_detail"),
    [
        ("file,genre\né.mp4,x".encode("cp1252"), "CSV UTF-8"),
        ("file,genre\na.mp4,x".encode("utf-16"), "CSV UTF-8"),
        ("file,genre\na.mp4,x".encode("utf-16-le"), "CSV UTF-8"),
        (b"name,kind\na.mp4,x", "No header row"),
        (b"file,genrea.mp4,x", "single line"),
        (b"", "No header row"),
        (b"file,Genres\na.mp4,news; comedy", "Row 2 lists several"),
        (b"file,labels,tags\na.mp4,x,y", "two columns"),
        (b'file,genre\na.mp4,"x\nb.mp4,y\n', "Row 2"),
    ],
)
def test_an_invalid_csv_is_rejected_with_its_cause(body, expected_detail):
    with pytest.raises(InvalidInputError, match=expected_detail):
        parse_rows(body)


def test_a_header_with_many_duplicate_columns_is_rejected():
    with pytest.raises(InvalidInputError, match="two columns for id"):
        parse_rows(b"id," * 300_000 + b"genre\nv1,x\n")
