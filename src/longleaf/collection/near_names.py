"""Class names that differ by no more than a slip of the pen or an author's name."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from longleaf.collection.names import name_key

_WITH_AUTHOR = re.compile(
    r"([A-Z][a-z]+ (?:[x×] ?)?[a-z-]+(?: (?:subsp|ssp|var|f)\.? [a-z-]+)?) ((?:de |van |von )?[(A-ZÀ-Þ].*)"
)
_SHORTEST_WORD = 4  # shorter ones tell classes apart, as in `type A` and `type B`
_LONGEST_NAME = 120


def nearly_equal_names(names: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs of names, in time that grows with their number and not with its square.

    >>> nearly_equal_names(["Poa annua", "Poa anua", "Poa annua L.", "Poa alpina", "plot 11", "plot 12"])
    [('Poa annua', 'Poa anua'), ('Poa annua', 'Poa annua L.')]
    """
    names = [name for name in names if len(name) <= _LONGEST_NAME]
    keys = set(map(name_key, names))
    first_with: dict[str, str] = {}
    pairs = []
    for name in names:
        for form in _forms(name, keys):
            earlier = first_with.setdefault(form, name)
            if name_key(earlier) != name_key(name):
                pairs.append((earlier, name))
                break
    return pairs


def _forms(name: str, keys: set[str]) -> Iterator[str]:
    """Two names are nearly the same if they share one of these."""
    words = _words(name)
    yield "".join(words) if not re.search(r"\d\W+\d", name) and words else name
    authored = _WITH_AUTHOR.fullmatch(name.replace("_", " "))
    if authored and (re.search(r"[.(&]|\d{4}", authored[2]) or name_key(authored[1]) in keys):
        yield "".join(_words(authored[1]))
    # A letter too many, too few, wrong or swapped: leaving one out of each, or of either, makes the two equal.
    for place, word in enumerate(words):
        if len(word) >= _SHORTEST_WORD + (len(words) == 1) and word.isalpha():
            for letter in range(len(word)):
                yield "".join([*words[:place], word[:letter], word[letter + 1 :], *words[place + 1 :]])


def _words(name: str) -> list[str]:
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name_key(name)))
    return re.findall(r"[\w+]+", unaccented)
