"""The errors that Longleaf raises on purpose, and the wording they share."""

import difflib
import importlib.util
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any


class InputError(ValueError):
    """The input or the call was wrong. The command prints the message and exits with status 2."""


class TrainingError(RuntimeError):
    """Training cannot go on. The command prints the message and exits with status 1."""


class DivergedError(TrainingError):
    """The loss became infinite or NaN, so there is nothing worth resuming."""


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [f"'{name}'" for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(number: int, noun: str) -> str:
    """As in "1 photo" and "2 classes"."""
    plural = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def first_line(error: BaseException) -> str:
    """Enough of another library's error to name the cause."""
    return str(error).strip().partition("\n")[0][:200]


def need_extra(extra: str, *modules: str) -> None:
    """Refuse to go on if any of the modules is missing, and name the extra that installs them."""
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        raise InputError(f'This needs {listed(missing)}. In the Longleaf checkout, run: pip install ".[{extra}]"')


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    choices = list(known)
    close = difflib.get_close_matches(name, choices, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    if len(choices) <= 12:
        hint += f" The choices are {listed(choices, 12)}."
    return InputError(f"Unknown {kind} '{name}'.{hint}")


def aligned(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """The lines of a table for the terminal."""
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for name, *cells in table:
        yield "  ".join(["", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()


def in_points(gap: Mapping[str, Any]) -> str:
    """A difference between two scores, with its interval."""
    points, low, high = (100 * value for value in (gap["difference"], *gap["interval"]))
    return f"{points:+.1f} ({low:+.1f} to {high:+.1f}) {gap['verdict']:<6}"
