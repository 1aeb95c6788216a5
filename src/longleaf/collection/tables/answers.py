"""Longleaf's own answers, read back: what the model said is no label, and what a person decided is."""

import re

import numpy as np

from longleaf.collection.names import name_key
from longleaf.collection.table import Collection, text_array
from longleaf.collection.tables.cells import first_name, is_placeholder, unescape
from longleaf.collection.tables.columns import columns_named, names_role
from longleaf.collection.tables.sheets import Sheet
from longleaf.errors import counted, listed

UNCHECKED = "the model's own answer, which nobody has checked"
HOW_TO_CHECK = "Correct the wrong labels, and write yes in a column 'checked' beside the right ones."
_STATUSES = {"ok", "unsure", "unknown", "unreadable"}
_DECIDED = {"checked", "confirmed", "corrected", "verified", "reviewed"}
_YES = {
    *_DECIDED,
    *("yes", "y", "true", "1", "x", "ok", "done", "correct", "right", "+", "✓", "✔", "✔️", "✅", "☑"),
    *("ja", "j", "oui", "si", "sí", "sim", "wahr", "vrai", "verdadero"),
}
_NO = {"no", "n", "not", "non", "false", "0", "nein", "nee", "falsch", "faux", "falso"}
_INITIALS_OR_DATE = re.compile(r"([A-Z]\.?){2,3}|\d+[-./]\d+[-./]\d+.*")
_OF_THE_MODEL = re.compile(
    r"label|probability|status|problem|candidates|strangeness|sure_rank|sure_name|photo_label|review_order|flagged"
    r"|picture|(label|probability|embedding)_\d+|p_.+"
)


def holds_answers(sheet: Sheet) -> bool:
    """It takes two signs, so that a person may delete columns, and may have a `status` of their own."""
    signs = {"probability", "candidates", "strangeness", "revieworder"}.intersection(sheet.keys)
    has_status = any(cell.lower() in _STATUSES for cell in _cells(sheet, "status"))
    return len(signs) + has_status > 1 or sheet.keys[:4] == ["path", "label", "status", "picture"]


def model_columns(sheet: Sheet) -> list[int]:
    return [column for column, name in enumerate(sheet.header) if _OF_THE_MODEL.fullmatch(name.lower())]


def speaks_for_an_answer(header: str) -> bool:
    """Whether such a column beside the answers would be read as the model's, or as a person's check of its label."""
    is_the_models = _OF_THE_MODEL.fullmatch(header.lower()) and not header.lower().startswith(("p_", "picture"))
    return bool(is_the_models) or names_role(header, "checked") or names_role(header, "checked_by")


def without_unchecked(collection: Collection, sheet: Sheet, label: int) -> Collection:
    """Drop the model's word, from a collection with the rows of `sheet` and the labels of its column `label`."""
    checked, unclear = _checked(sheet)
    answers = [unescape(first_name(cell)) for cell in _cells(sheet, "candidates")]
    changed = [
        bool(answer) and not _same_name(answer, name) for answer, name in zip(answers, sheet.cells(label), strict=True)
    ]
    # A row that was added by hand, or a photo that the model could not read, has no answer at all.
    signs = zip(
        answers, _cells(sheet, "probability"), _cells(sheet, "strangeness"), _cells(sheet, "status"), strict=True
    )
    unanswered = [not any(figures) and status.lower() in ("", "unreadable") for *figures, status in signs]
    unchecked = ~(checked | np.array(changed, bool) | np.array(unanswered, bool))
    collection = collection.drop(unchecked, UNCHECKED)

    remarks = [f"It is unclear whether {listed(unclear, 4)} means checked. Write yes or no."] if unclear else []
    if unchecked.any():
        decided = counted(int((~unchecked & (collection.labels != "")).sum()), "row")
        remarks.append(
            f"{sheet.source} holds Longleaf's own answers, which are not labels. Used: {decided} that a person "
            f"changed or checked. Left out: {unchecked.sum():,}. {HOW_TO_CHECK}"
        )
    labels = np.where(unchecked, "", collection.labels)
    return collection.with_labels(labels).with_remarks(remarks)


def decided_labels(collection: Collection, sheet: Sheet) -> dict[str, np.ndarray]:
    """The names that a person gave or checked, if there are any, as a column of their own."""
    if "label" not in sheet.keys:
        return {}
    label = sheet.keys.index("label")
    labels = without_unchecked(collection.with_labels(text_array(sheet.cells(label))), sheet, label).labels
    return {"label": labels} if (labels != "").any() else {}


def _checked(sheet: Sheet) -> tuple[np.ndarray, list[str]]:
    """A mask of the rows marked as checked, and the marks that say neither yes nor no."""
    checked, unclear = np.array([cell.lower() in _DECIDED for cell in _cells(sheet, "status")], bool), []
    for column in columns_named(sheet, "checked_by"):
        checked |= np.array([not _says_no(cell) for cell in sheet.cells(column)], bool)
    for cells in map(sheet.cells, columns_named(sheet, "checked")):
        checked |= np.array([_says_yes(cell) for cell in cells], bool)
        unclear += [cell for cell in dict.fromkeys(cells) if not _says_yes(cell) and not _says_no(cell)]
    return checked, unclear


def _says_no(cell: str) -> bool:
    return cell.lower() in _NO or is_placeholder(cell)


def _says_yes(cell: str) -> bool:
    return cell.lower() in _YES or (not _says_no(cell) and bool(_INITIALS_OR_DATE.fullmatch(cell)))


def _same_name(answer: str, label: str) -> bool:
    """A spreadsheet saves the label 007 as 7, and nobody has changed it."""
    try:
        return float(answer) == float(label.replace(",", ".")) or name_key(answer) == name_key(label)
    except ValueError:
        return name_key(answer) == name_key(label)


def _cells(sheet: Sheet, key: str) -> list[str]:
    return sheet.cells(sheet.keys.index(key) if key in sheet.keys else None)
