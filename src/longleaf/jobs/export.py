"""`longleaf export`."""

from pathlib import Path
from typing import Any

from longleaf.errors import InputError, need_extra
from longleaf.files import PathLike, atomic, check_output_folder
from longleaf.inference.model import Model, ModelSource, as_model
from longleaf.inference.onnx import onnx_bytes
from longleaf.progress import remark


def export(model: ModelSource, out: PathLike, **options: Any) -> dict[str, Any]:
    """Write a model, or a list of them as an ensemble, as one ONNX file. `options` are those of `load`."""
    need_extra("onnx", "onnx", "onnxscript")
    target = Path(out).expanduser()
    if target.suffix.lower() != ".onnx":
        raise InputError(f"End --out in .onnx, such as model.onnx; {target} does not.")
    check_output_folder(target.parent, outputs=[target.name])
    loaded = as_model(model, **options if isinstance(model, Model) else {"device": "cpu"} | options)
    remark(f"Exporting, which takes about a minute. {loaded.judge.caveat}".rstrip())
    data = onnx_bytes(loaded)
    with atomic(target) as partial:
        partial.write_bytes(data)
    return {"file": str(target), "bytes": len(data), "classes": len(loaded.classes)}
