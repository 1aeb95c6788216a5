"""Maps of what is where: a palette PNG for each photo, and one legend for them all."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from longleaf.errors import InputError
from longleaf.model.answers import Answer, AnswerRule, HasMaps
from longleaf.storage.output_record import tidied
from longleaf.storage.outputs import Outputs
from longleaf.survey.sorting import folder_names
from longleaf.survey.table_files import write_file

LEGEND = "legend.csv"
NO_CLASS = 255  # the value of a pixel that shows none. Its label is empty
_OTHERS, _OTHERS_LABEL = 254, "(other classes)"  # for those that a palette has no more room for
# They stay apart for colour-blind eyes, from the black and grey of the unknown too, and show against leaves and soil.
_FIRST_COLOURS = bytes.fromhex("2f6bff ffe100 bb0022 aaffff 0000aa ee7722 bbaaff 55bb88")
_GOLDEN_HUE = 97.4  # of 255: each next colour falls into the widest gap between the earlier ones
_SHADES = ((220, 235), (255, 160), (110, 250))  # saturation and brightness


class MapFolder:
    """The maps of the photos at `paths`, under the rule for outputs: their names are reserved before the work."""

    def __init__(
        self, folder: Path, paths: Iterable[str], *, command: str, overwrite: bool, inputs: Iterable[object]
    ) -> None:
        self.names = map_names(paths)
        self.outputs = Outputs(folder, command, overwrite=overwrite)
        self.outputs.reserve([LEGEND, *self.names.values()], inputs=inputs)
        self._values: dict[str, int] = {}

    @property
    def kept_as(self) -> dict[str, str]:
        return self.outputs.kept_as

    def drawing(self, answers: Iterable[Answer], rule: AnswerRule, paths: np.ndarray) -> Iterator[Answer]:
        """The same answers. Each readable photo's map is written as it goes by, and at last the legend."""
        if not isinstance(rule, HasMaps):
            raise InputError(
                "--maps needs answers that say what is where. For a model of one name a photo, add --tiles."
            )

        def drawn() -> Iterator[Answer]:
            for answer in answers:
                for photo in answer.photos:
                    if answer.verdict and not photo.problem:
                        numbers, size = rule.map(photo, answer.verdict)
                        self.write(paths[photo.row], numbers, rule.classes, size)
                yield answer
            self.write_legend()

        return drawn()

    def write(self, path: str, numbers: np.ndarray, classes: Sequence[str], size: tuple[int, int]) -> None:
        """One photo's map, stretched to `size`. `numbers` are rows by columns of places in `classes`, or -1 for none.

        A value is the class's place, unless the classes outnumber a palette. Then they get values as they turn up.
        """
        values = np.full(len(classes) + 1, NO_CLASS, np.uint8)
        for place in range(len(classes)) if len(classes) <= _OTHERS else np.unique(numbers[numbers >= 0]):
            values[place] = self._values.setdefault(classes[place], min(len(self._values), _OTHERS))
        picture = Image.fromarray(values[numbers]).resize(size, Image.Resampling.NEAREST)
        picture.putpalette(palette())
        with tidied(self.outputs.folder), self.outputs.writing(self.names[path]) as file:
            picture.save(file, "PNG")

    def write_legend(self) -> None:
        """After the last map."""
        labels = {value: _OTHERS_LABEL if value == _OTHERS else name for name, value in self._values.items()}
        rows = [[value, label] for value, label in (labels | {NO_CLASS: ""}).items()]
        with tidied(self.outputs.folder), self.outputs.writing(LEGEND) as file:
            write_file(file, "csv", ["value", "label"], rows, title="Legend")


def map_names(paths: Iterable[str]) -> dict[str, str]:
    """By path. A map has its photo's stem, and where photos share one, as much of the path as tells them apart.

    >>> list(map_names(["/p/north/1.jpg", "/p/south/1.jpg", "/p/south/2.jpg"]).values())
    ['north_1.jpg.png', 'south_1.jpg.png', '2.png']
    """
    stems = {path: Path(path).stem for path in paths}
    uses = Counter(stem.casefold() for stem in stems.values())
    alike = {path: Path(path).parts for path, stem in stems.items() if uses[stem.casefold()] > 1}
    shared = len(os.path.commonprefix([parts[:-1] for parts in alike.values()]))  # noqa: RUF071 (of whole parts)
    stems |= {path: "_".join(parts[shared:]) for path, parts in alike.items()}
    return {path: f"{name}.png" for path, name in zip(stems, folder_names(stems.values(), []), strict=True)}


def map_picture(numbers: np.ndarray) -> Image.Image:
    """From rows by columns of values, or -1 for no class."""
    picture = Image.fromarray(np.where(numbers < 0, NO_CLASS, numbers).astype(np.uint8))
    picture.putpalette(palette())
    return picture


def colour_of(value: int) -> str:
    """As CSS writes it."""
    return "#" + palette()[3 * value : 3 * value + 3].hex()


@cache
def palette() -> bytes:
    """Red, green and blue for each value."""
    colours = [(round(value * _GOLDEN_HUE) % 256, *_SHADES[value // 8 % 3]) for value in range(NO_CLASS)]
    by_hue = Image.frombytes("HSV", (256, 1), np.array([*colours, (0, 0, 0)], np.uint8).tobytes()).convert("RGB")
    return _FIRST_COLOURS + by_hue.tobytes()[len(_FIRST_COLOURS) :]
