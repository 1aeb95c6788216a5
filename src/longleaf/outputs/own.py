"""Telling Longleaf's own output from a user's files, in a folder's listing."""

import re
from collections.abc import Collection
from pathlib import Path

from longleaf.files import PathLike, read_text
from longleaf.outputs.record import RECORD_FILE, read_record

# In a `--sort-into` folder. It is not hidden, so that it goes along into copies and ZIP files.
GUESSES_FILE = "longleaf-guesses.txt"
_RUN = {"model.safetensors", "recipe.toml", "split.csv", "metrics.json", "report.html"}
# Output with no record, from 0.2.0 or copied without its hidden files: names that occur together, and what they bring.
_TELL_TALES: tuple[tuple[set[str], set[str]], ...] = (
    (_RUN, {"answers.json"}),
    (_RUN | {"drawn-leaves", "new-leaves"}, {"answers.csv"}),
    ({"findings.csv", "clean.csv", "report.html"}, {"ranking.csv"}),
    ({"results.csv", "runs", "report.html"}, set()),
    ({"metrics.json", "report.html"}, set()),
    ({"index.html", "model.onnx", "service-worker.js"}, {"icons", "page", "runtime"}),
)
_HEAT_MAP_LIST = "explanations.csv"
_HEAT_MAP = re.compile(r"\d{4,}-[\w-]*\.png")


def own_outputs(folder: PathLike, names: Collection[str]) -> set[str]:
    """Those of the `names` in a folder, hidden ones included, that are files or subfolders written by Longleaf.

    It goes by name, so an output that was edited since is still one. Only a folder with a record costs a read.
    """
    present = set(names)
    own: set[str] = set()
    if RECORD_FILE in present:
        own.update(entry.name.partition("/")[0] for entry in read_record(Path(folder)))
    if GUESSES_FILE in present:
        own |= {GUESSES_FILE, *guessed_folders(Path(folder))}
    for together, others in _TELL_TALES:
        if together <= present:
            own |= together | others
    if _HEAT_MAP_LIST in present and (heat_maps := set(filter(_HEAT_MAP.fullmatch, present))):
        own |= {_HEAT_MAP_LIST, *heat_maps}
    return own & present


def guessed_folders(folder: Path) -> list[str]:
    """The names that its `GUESSES_FILE` lists, under a line of explanation."""
    return re.split(r"\r?\n", read_text(folder / GUESSES_FILE, most_mb=64).strip())[1:]
