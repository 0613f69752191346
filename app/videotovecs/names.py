"""The normal forms of genre names, label names and file names."""

import unicodedata
from typing import Literal

MAX_FILENAME_LENGTH = 255
_FORMS: tuple[Literal["NFC", "NFD"], ...] = ("NFC", "NFD")
_CONTROL_CATEGORIES = {"Cc", "Cs"}


def normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))


def fold_name(name: str) -> str:
    """Return the key of a genre or a label. Names that differ in case or spacing share one."""
    return normalize_name(name).casefold()


def list_unicode_forms(text: str) -> list[str]:
    """Return `text` as given, composed and decomposed, without repeats."""
    return list(dict.fromkeys([text, *(unicodedata.normalize(form, text) for form in _FORMS)]))


def sanitize_filename(path: str | None) -> str | None:
    """Return the last component without control characters. It is displayed, never opened."""
    name = (path or "").replace("\\", "/").rpartition("/")[2]
    name = "".join(char for char in name if unicodedata.category(char) not in _CONTROL_CATEGORIES)
    return unicodedata.normalize("NFC", name)[-MAX_FILENAME_LENGTH:] or None
