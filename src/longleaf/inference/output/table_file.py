"""A table of results under the rule for outputs: its name is reserved before the work, and written after it."""

from collections.abc import Iterable
from pathlib import Path

from longleaf.collection.tables.walk import is_photo_name
from longleaf.errors import InputError
from longleaf.inference.output.formats import write_file
from longleaf.inference.output.layout import Row
from longleaf.outputs import Outputs
from longleaf.outputs.lock import tidied

_EXCEL_LIMITS = {"rows": 1_048_575, "columns": 16_384}  # the header takes one row more


class TableFile:
    def __init__(self, path: Path, kind: str, *, command: str, overwrite: bool, inputs: Iterable[object]) -> None:
        if is_photo_name(path.name):
            raise InputError(f"{path} has the name of a photo, so Longleaf will not overwrite or make it.")
        self.path, self.kind, self._outputs = path, kind, Outputs(path.parent, command, overwrite=overwrite)
        self._outputs.reserve([path.name], inputs=inputs)

    @property
    def kept_as(self) -> dict[str, str]:
        return self._outputs.kept_as

    def check_size(self, rows: int, columns: int) -> None:
        for count, (what, most) in zip((rows, columns), _EXCEL_LIMITS.items(), strict=True):
            if self.kind == "xlsx" and count > most:
                raise InputError(f"Excel takes at most {most:,} {what}, and {self.path} needs {count:,}. Use .csv.")

    def write(self, header: list[str], rows: Iterable[Row], *, title: str, date_column: str = "") -> None:
        with tidied(self.path.parent), self._outputs.writing(self.path.name) as file:
            write_file(file, self.kind, header, rows, title=title, date_column=date_column)
