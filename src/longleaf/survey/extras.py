"""What a survey writes beside its answers: `--counts` and `--sort-into`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from longleaf.collection import Collection
from longleaf.errors import InputError
from longleaf.storage.files import PathLike
from longleaf.storage.outputs import Outputs
from longleaf.survey.answer_table import Survey
from longleaf.survey.counts import DATE_COLUMN, count_columns, count_table
from longleaf.survey.sorting import sort_photos
from longleaf.survey.table_files import TableFile, format_of
from longleaf.survey.tally import Tally, tally_of


class Extras:
    """Made before the work, so that what cannot be written is refused at once."""

    def __init__(
        self,
        table: Collection,
        *,
        counts: PathLike | None,
        count_by: str | Iterable[str],
        sort_into: PathLike | None,
        places: bool,
        overwrite: bool,
        inputs: Sequence[object],
    ) -> None:
        names = [count_by] if isinstance(count_by, str) else list(count_by)
        if names and counts is None:
            raise InputError("--count-by chooses the rows of the counts, so it needs --counts FILE.")
        self._count_by = count_columns(table, names, places=places)
        self._counts = self._sorted = None
        if counts is not None:
            path = Path(counts).expanduser()
            self._counts = TableFile(path, format_of(path), command="predict", overwrite=overwrite, inputs=inputs)
        if sort_into is not None:
            self._sorted = Outputs(Path(sort_into).expanduser(), "predict", overwrite=False)
            self._sorted.reserve([])

    def finish(self, survey: Survey) -> Tally:
        """Write them from a survey that has been worked through, and return its tally."""
        tally = tally_of(survey)
        if self._counts:
            header, rows, remarks = count_table(survey.findings, self._count_by)
            tally["remarks"] += remarks
            self._counts.check_size(len(rows), len(header))
            self._counts.write(header, rows, title="Counts", date_column=DATE_COLUMN)
            if self._counts.kept_as:
                tally["kept_as"] = self._counts.kept_as
        if self._sorted:
            tally["copied"], remarks = sort_photos(survey.findings, survey.layout.conformal.classes, self._sorted)
            tally["remarks"] += remarks
        return tally
