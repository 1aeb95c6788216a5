"""Class names: when two spellings are one name, and their order."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from longleaf.collection.saved_names import original_names
from longleaf.errors import unknown_name


def tidy_name(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))


def name_key(name: str) -> str:
    """What is left of a class name without letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()) or name.strip()


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """Map each way of writing a class name to the commonest."""
    usual: dict[str, str] = {}
    return {name: usual.setdefault(name_key(name), tidy_name(name)) for name, _ in Counter(names).most_common()}


def as_known_names(names: Iterable[str], classes: Sequence[str]) -> dict[str, str]:
    """Map each name to the class that it spells or that a spreadsheet made it from, or else to itself."""
    exact, by_key = set(classes), {name_key(name): name for name in classes}
    spelled = {name: name if name in exact else by_key.get(name_key(name), name) for name in names}
    return spelled | original_names(set(spelled.values()) - exact, classes)


def known_class(name: str, classes: Sequence[str]) -> str:
    if (spelled := as_known_names([name], classes)[name]) not in classes:
        raise unknown_name("class", name, classes)
    return spelled


def natural_order(name: str) -> tuple[list[Any], str]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [(len(part.lstrip("0")), part.lstrip("0")) if i % 2 else part for i, part in enumerate(parts)], name
