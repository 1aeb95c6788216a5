"""The text of one cell."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)?")
_SPREADSHEET_ERROR = r"#(n/?a|n/?v|n/?d|ref!|value!|name\?|null!|num!|div/0!)"
_PLACEHOLDER = re.compile(
    rf"{_SPREADSHEET_ERROR}|-(1|9{{2,}})([.,]0+)?|\\n|[\W_]*+(n[./ ]?a|n[./]d|nan|nat|nil|none|null|unk|unknown"
    r"|undefined|unspecified|unassigned|missing|blank|empty|tbd|no[ _]?(data|id)"
    r"|not[ _](applicable|available|given|known|recorded|set))?[\W_]*",
    re.IGNORECASE,
)
_NO_LABEL = re.compile(rf"{_SPREADSHEET_ERROR}|n/a|\?+|_*(no[ _-]?label|unlabell?ed|unsorted)", re.IGNORECASE)
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout"), "test"),
}


def is_placeholder(cell: str) -> bool:
    """Whether a cell is empty, or holds what people and programs write for "not known".

    >>> [is_placeholder(cell) for cell in ("N/A", "(none)", "-1.0", "0", "Nancy")]
    [True, True, True, False, False]
    """
    return bool(_PLACEHOLDER.fullmatch(cell))


def as_ids(cells: list[str]) -> list[str]:
    """Without placeholders, and without the `.0` that a column of numbers with gaps gains in pandas."""
    ids = {cell: "" if is_placeholder(cell) else re.sub(r"^(\d+)\.0$", r"\1", cell) for cell in set(cells)}
    return [ids[cell] for cell in cells]


def says_no_label(cell: str) -> bool:
    """Narrower than a placeholder, since `NA`, `none`, `unknown` and `-1` are all in use as classes."""
    return bool(_NO_LABEL.fullmatch(cell))


def plain_key(text: str) -> str:
    """What is left of a header or a keyword without letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", text.casefold())


def cell_text(value: Any) -> str:
    """A value of a workbook, a data frame or JSON. These hold the class or id 7 as 7.0."""
    if isinstance(value, list | tuple):
        return joined_names(map(cell_text, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else unescape(str(value))


def joined_names(names: Iterable[str]) -> str:
    """
    >>> joined_names(["Poa annua", "a|b"])
    'Poa annua|"a|b"'
    """
    csv.writer(cell := io.StringIO(), delimiter="|", lineterminator="").writerow(names)
    return cell.getvalue()


def split_names(cell: str) -> list[str]:
    """The reverse of `joined_names`."""
    parts = re.findall(r'(?:^|\|)(?:"((?:[^"]|"")*)"(?=\||$)|([^|]*))', cell) if cell else []
    return [quoted.replace('""', '"') or plain for quoted, plain in parts]


def escape(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def unescape(cell: str) -> str:
    return (cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell).strip()


def split_named(name: str) -> str:
    """`train`, `val` or `test`, or else nothing."""
    return _SPLITS.get(plain_key(name), "")


def split_within(name: str) -> str:
    """The one split that a word of the name stands for.

    >>> [split_within(name) for name in ("Train_labels", "hold-out", "train_val", "latest")]
    ['train', 'test', '', '']
    """
    splits = {split_named(word) for word in (name, *re.split(r"[\W_\d]+", name))} - {""}
    return splits.pop() if len(splits) == 1 else ""
