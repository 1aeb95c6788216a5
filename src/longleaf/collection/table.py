"""The table that every collection becomes, with a row for each photo.

All of its columns are text, and empty where the collection says nothing. `spelling` is the label as it was
written. `reason` says why a photo is not used; its `split` is then `dropped`. Rows are never removed, so the
index is a photo's position in any array that runs beside the table.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from longleaf.errors import InputError

COLUMNS = ("path", "label", "spelling", "observation", "group", "split", "genus", "family", "reason")
MOST_PHOTOS = 5_000_000


def photo_table(rows: Sequence[Mapping[str, str]]) -> pd.DataFrame:
    check_size(len(rows))
    table = pd.DataFrame({name: [row.get(name, "") for row in rows] for name in COLUMNS}, dtype=object)
    table["spelling"] = table["label"]
    table.loc[table["reason"] != "", "split"] = "dropped"
    return table


def check_size(photos: int) -> None:
    if photos > MOST_PHOTOS:
        raise InputError(f"A collection may hold at most {MOST_PHOTOS:,} photos.")


def usable(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["reason"] == ""]


def drop(table: pd.DataFrame, rows: Any, reason: str) -> None:
    """Mark rows, given as a mask or as positions, as unused. The first reason for a row stands."""
    chosen = usable(table.loc[rows]).index
    table.loc[chosen, "reason"] = reason
    table.loc[chosen, "split"] = "dropped"


def skipped(table: pd.DataFrame) -> list[dict[str, str]]:
    return table.loc[table["reason"] != "", ["path", "label", "reason"]].to_dict("records")


def merged_names(table: pd.DataFrame) -> dict[str, str]:
    """Each spelling that was read as another spelling's class."""
    pairs = table[["spelling", "label"]].drop_duplicates()
    pairs = pairs[pairs["label"].duplicated(keep=False) & (pairs["spelling"] != pairs["label"])]
    return dict(zip(pairs["spelling"], pairs["label"], strict=True))


def reasons(table: pd.DataFrame) -> str:
    """Why photos were dropped, in one line for a message."""
    tally = Counter(reason for reason in table["reason"] if reason)
    return "; ".join(f"{count:,} × {reason}" for reason, count in tally.most_common(4))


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
    """Map each name to the class that it spells, or else to itself."""
    exact, by_key = set(classes), {name_key(name): name for name in classes}
    return {name: name if name in exact else by_key.get(name_key(name), name) for name in names}


def natural_order(name: str) -> tuple[list[Any], str]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [(len(part.lstrip("0")), part.lstrip("0")) if i % 2 else part for i, part in enumerate(parts)], name
