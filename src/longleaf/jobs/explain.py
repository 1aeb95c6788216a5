"""`longleaf explain`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from PIL import Image

from longleaf.collection import Columns, Data, UnreadablePhoto, open_photo, read_photos, square_pixels
from longleaf.collection.tables.sheets import write_csv
from longleaf.errors import unknown_name
from longleaf.files import PathLike
from longleaf.inference import load
from longleaf.inference.gradcam import grad_cam, overlay
from longleaf.outputs import writing_to
from longleaf.progress import bar

_SIDE = 448
_INDEX = "explanations.csv"


def explain(
    model: PathLike,
    photos: Data | Iterable[PathLike],
    out: PathLike,
    *,
    label: str | None = None,
    device: str = "auto",
    overwrite: bool = False,
    **columns: Any,
) -> list[dict[str, str]]:
    """Draw each photo beside its Grad-CAM heat map, for the model's answer or for the class `label`."""
    folder, table = Path(out).expanduser(), read_photos(photos, Columns(**columns))
    stems = (re.sub(r"[^\w-]+", "_", Path(path).stem)[:50] for path in table.paths)
    names = [f"{number:04}-{stem}.png" for number, stem in enumerate(stems, 1)]  # photos may share a name
    inputs = [*table.sources, *table.paths]
    with writing_to(folder, [_INDEX, *names], command="explain", overwrite=overwrite, inputs=inputs) as outputs:
        loaded = load(model, device=device)
        if label is not None and label not in loaded.classes:
            raise unknown_name("class", label, loaded.classes)
        member = loaded.members[0]
        size, rows = member.encoder.spec.views.size, []
        with bar("Explaining", len(table)) as advance:
            for path, name in zip(table.paths, names, strict=True):
                advance(1)
                try:
                    pixels, shown = (square_pixels(open_photo(path, side), side) for side in (size, _SIDE))
                except UnreadablePhoto:
                    rows.append({"path": path, "label": "", "status": "unreadable", "picture": ""})
                    continue
                heat, target = grad_cam(member, pixels, None if label is None else loaded.classes.index(label))
                picture = Image.new("RGB", (2 * _SIDE, _SIDE))
                picture.paste(Image.fromarray(shown))
                picture.paste(overlay(shown, heat), (_SIDE, 0))
                with outputs.writing(name) as partial:
                    picture.save(partial, "PNG")
                written = Path(outputs.kept_as.get(name, name)).name
                rows.append({"path": path, "label": loaded.classes[target], "status": "ok", "picture": written})
        with outputs.writing(_INDEX) as file:
            write_csv(file, list(rows[0]), (row.values() for row in rows))
    return rows
