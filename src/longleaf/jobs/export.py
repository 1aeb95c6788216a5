"""`longleaf export`."""

from pathlib import Path
from typing import Any

from longleaf.errors import InputError, need_extra
from longleaf.files import PathLike
from longleaf.inference.model import Model, ModelSource, as_model
from longleaf.inference.onnx import onnx_bytes
from longleaf.jobs.inputs import model_files
from longleaf.outputs import writing_to
from longleaf.progress import remark


def export(model: ModelSource, out: PathLike, *, overwrite: bool = False, **options: Any) -> dict[str, Any]:
    """Write a model, or a list of them as an ensemble, as one ONNX file. `options` are those of `load`."""
    need_extra("onnx", "onnx", "onnxscript")
    target = Path(out).expanduser()
    if target.suffix.lower() != ".onnx":
        raise InputError(f"End --out in .onnx, such as model.onnx; {target} does not.")
    inputs = model_files(model, options)
    with writing_to(target.parent, [target.name], command="export", overwrite=overwrite, inputs=inputs) as outputs:
        loaded = as_model(model, **options if isinstance(model, Model) else {"device": "cpu"} | options)
        remark(f"Exporting, which takes about a minute. {loaded.judge.caveat}".rstrip())
        data = onnx_bytes(loaded)
        with outputs.writing(target.name) as partial:
            partial.write_bytes(data)
    return {"file": outputs.kept_as.get(target.name, str(target)), "bytes": len(data), "classes": len(loaded.classes)}
