"""The errors that Longleaf raises on purpose, and the wording they share."""

import difflib
import importlib.util
from collections.abc import Iterable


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
