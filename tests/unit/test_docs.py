"""The documentation's links resolve, and it lists every setting."""

import re
from pathlib import Path

import pytest

from videotovecs.settings import Settings

REPOSITORY_ROOT = Path(__file__).parents[2]
PAGE_PATHS = sorted([*REPOSITORY_ROOT.glob("*.md"), *REPOSITORY_ROOT.glob("docs/*.md")])
RELATIVE_LINK_PATTERN = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
"""Its groups are the path and the anchor. Either may be empty."""


def list_anchors(page_path):
    headings = re.findall(r"^#+ (.*)", page_path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page_path", PAGE_PATHS, ids=lambda path: path.name)
def test_links_refer_to_existing_pages_and_headings(page_path):
    for relative_path, anchor in RELATIVE_LINK_PATTERN.findall(page_path.read_text()):
        target_path = page_path.parent / relative_path if relative_path else page_path
        assert target_path.exists()
        assert not anchor or anchor in list_anchors(target_path)


def test_every_setting_is_documented():
    text = (REPOSITORY_ROOT / "docs/settings.md").read_text()
    documented_names = set(re.findall(r"`([A-Z_]+)`", text))
    assert {name.upper() for name in Settings.model_fields} <= documented_names
