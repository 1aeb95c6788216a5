"""`--rename` and `--drop`."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from longleaf.collection.class_names import as_known_names, find_class, known_class, name_key, tidy_name
from longleaf.collection.decisions.ledger import WITHDRAWN, Ledger, Source, Turn
from longleaf.errors import InputError

Renames: TypeAlias = Mapping[str, str] | Iterable[str] | str


def read_renames(renames: Renames, classes: Sequence[str], retired: Iterable[str] = ()) -> dict[str, str]:
    """Each old class with its new name, from a mapping or from texts `OLD=NEW`. They all happen at once."""
    names = [*retired, *classes]
    if isinstance(renames, Mapping):
        pairs = [(str(old), str(new)) for old, new in renames.items()]
    else:
        pairs = [_pair(text, names) for text in ([renames] if isinstance(renames, str) else renames)]
    result: dict[str, str] = {}
    for written, new in pairs:
        old, new = known_class(written, names), tidy_name(new)
        if not new:
            raise InputError(f"--rename gives '{old}' no new name. To remove a class, use --drop.")
        if result.setdefault(old, new) != new:
            raise InputError(f"--rename gives '{old}' two new names: '{result[old]}' and '{new}'.")
    # A new name that spells a class which stays, or another new name, is that class.
    spelled = as_known_names(result.values(), [name for name in classes if name not in result])
    first: dict[str, str] = {}
    return {old: first.setdefault(name_key(new), spelled[new]) for old, new in result.items()}


def class_changes(rename: Renames, drop: Iterable[str] | str, ledger: Ledger) -> Turn:
    """The turn of one command's `--rename` and `--drop`. To repeat an earlier one changes nothing."""
    names = ledger.names_used
    renames = read_renames(rename, ledger.classes, ledger.retired)
    renames |= {known_class(name, names): WITHDRAWN for name in ([drop] if isinstance(drop, str) else drop)}
    for old in renames.keys() & ledger.retired.keys():
        new, now = renames.pop(old), ledger.retired[old]
        if ledger.retired.get(new, new) != now:
            raise InputError(f"The class '{old}' " + (f"is now called '{now}'." if now else "was dropped."))
    renames = {old: new for old, new in renames.items() if old != new}
    return Turn(Source("--rename or --drop", saved=time.time()), renames=renames)


def _pair(text: str, classes: Sequence[str]) -> tuple[str, str]:
    """A class name may itself hold an equals sign, so cut where the left side is a class."""
    cuts = [(text[:place], text[place + 1 :]) for place, sign in enumerate(text) if sign == "="]
    if not cuts:
        raise InputError(f"Write --rename as OLD=NEW, not '{text}'.")
    return next(((old, new) for old, new in cuts if find_class(old, classes)), cuts[0])
