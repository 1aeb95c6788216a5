"""What the text of one cell means: a placeholder, a split, a path, a list of names, or a formula to defuse."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

ON_A_PHONE = "/storage/emulated/0/"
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
_LABEL_STUDIO = re.compile(r"(?:https?://[^/]+)?/data/(?:local-files/?\?d=(?P<local>.+)|(?P<upload>upload/.+))")
_EPICOLLECT = re.compile(r"https?://[^/]*epicollect[^?]*\?(?:.*&)?name=([^&]+).*")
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
    """Cells as ids: placeholders are emptied, and the `.0` that pandas adds to numbers with gaps is taken off."""
    ids = {cell: "" if is_placeholder(cell) else re.sub(r"^(\d+)\.0$", r"\1", cell) for cell in set(cells)}
    return [ids[cell] for cell in cells]


def says_no_label(cell: str) -> bool:
    """Whether a label means "none yet". Not all placeholders do: `NA`, `none`, `unknown` and `-1` may be classes."""
    return bool(_NO_LABEL.fullmatch(cell))


def plain_key(text: str) -> str:
    """What is left of a header or a keyword without letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", text.casefold())


def cell_text(value: Any) -> str:
    """The text of a value from a workbook, a data frame or JSON, which may hold the class or id 7 as 7.0."""
    if isinstance(value, list | tuple):
        return joined_names(map(cell_text, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else unescape(str(value))


def joined_names(names: Iterable[str]) -> str:
    """Several names in one cell.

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
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def unescape(cell: str) -> str:
    """The reverse of `escape`, without surrounding spaces."""
    return (cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell).strip()


def split_named(name: str) -> str:
    """The split that a name stands for: `train`, `val` or `test`, or else the empty string."""
    return _SPLITS.get(plain_key(name), "")


def split_within(name: str) -> str:
    """The one split that a word of the name stands for.

    >>> [split_within(name) for name in ("Train_labels", "hold-out", "train_val", "latest")]
    ['train', 'test', '', '']
    """
    splits = {split_named(word) for word in (name, *re.split(r"[\W_\d]+", name))} - {""}
    return splits.pop() if len(splits) == 1 else ""


def local_path(written: str) -> str:
    """The path behind an address that only stands for a local file. Any other text is returned as it is.

    >>> local_path("/data/local-files/?d=photos/fat%20hen.jpg")
    'photos/fat hen.jpg'
    """
    if written.startswith("file://"):
        return re.sub(r"^/(?=[A-Za-z]:)", "", unquote(written.removeprefix("file://")))
    if written.startswith("content://"):  # Android's address ends in the path on the phone
        return f"{ON_A_PHONE}{unquote(written.rpartition('/document/')[2]).partition(':')[2].lstrip('/')}"
    if download := _EPICOLLECT.fullmatch(written):
        return unquote(download[1])
    if served := _LABEL_STUDIO.fullmatch(written):
        return unquote(served["local"] or f"/data/{served['upload']}")
    return written
