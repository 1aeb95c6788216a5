"""Class names that may mean one class: a slip of the pen, an author's name, or a genus beside its species."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

from longleaf.collection.names import name_key
from longleaf.collection.saved_names import looks_like_a_date
from longleaf.errors import listed

_WITH_AUTHOR = re.compile(
    r"([A-Z][a-z]+ (?:[x×] ?)?[a-z-]+(?: (?:subsp|ssp|var|f)\.? [a-z-]+)?) ((?:de |van |von )?[(A-ZÀ-Þ].*)"
)
_SHORTEST_WORD = 4  # shorter ones tell classes apart, as in `type A` and `type B`
_LONGEST_NAME = 120
_MOST_PAIRS_NAMED = 6
_GENUS = re.compile(r"([^\W\d]+)(?: spp?\.?| spec\.?| species)?")
_SPECIES = re.compile(r"([A-Z][a-z]+)[ _](?:[x×] ?)?(?!spec\b|species\b|spp\b)[a-z-]{3,}(?:[ _].*)?")


def remarks_on_names(names: Collection[str]) -> Iterator[str]:
    if pairs := nearly_equal_names(names):
        yield (
            f"These class names are nearly the same, and are kept apart: {_listed_pairs(pairs)}. "
            "If two mean one class, spell them alike."
        )
    if pairs := genera_beside_species(names):
        yield (
            f"A genus stands beside its own species, and the model will try to tell them apart: {_listed_pairs(pairs)}."
            " Name the species, or leave the genus out."
        )
    if dates := list(filter(looks_like_a_date, names)):
        yield f"A spreadsheet may have turned names such as 1-5 into these dates: {listed(dates, 4)}."


def _listed_pairs(pairs: list[tuple[str, str]]) -> str:
    named = "; ".join(f"'{one}' and '{other}'" for one, other in pairs[:_MOST_PAIRS_NAMED])
    return named + (f"; and {len(pairs) - _MOST_PAIRS_NAMED:,} more" if len(pairs) > _MOST_PAIRS_NAMED else "")


def genera_beside_species(names: Collection[str]) -> list[tuple[str, str]]:
    """
    >>> genera_beside_species(["Poa sp.", "Poa annua", "Poa alpina", "Rubus", "Rosa canina"])
    [('Poa sp.', 'Poa annua')]
    """
    species = {name_key(found[1]): name for name in reversed(list(names)) if (found := _SPECIES.fullmatch(name))}
    genera = {name: found[1] for name in names if (found := _GENUS.fullmatch(name_key(name)))}
    return [(name, species[genus]) for name, genus in genera.items() if genus in species]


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
