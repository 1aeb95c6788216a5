"""`longleaf export`."""

from pathlib import Path
from typing import Any

from longleaf.errors import InputError, need_extra, unknown_name
from longleaf.exporting.app import MODEL_FILE, app_files, app_paths
from longleaf.exporting.runtime import runtime_files
from longleaf.files import PathLike
from longleaf.inference.model import Model, ModelSource, as_model
from longleaf.inference.onnx import onnx_bytes
from longleaf.jobs.inputs import model_files
from longleaf.outputs import writing_to
from longleaf.progress import remark

_FORMATS = ("onnx", "app")


def export(
    model: ModelSource,
    out: PathLike,
    *,
    format: str = "onnx",
    runtime: PathLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Write a model, or a list of them as an ensemble, as one ONNX file or as a folder with an app for a phone.

    The app takes ONNX Runtime Web from the folder `runtime`, or else downloads it. `options` are those of `load`.
    """
    need_extra("onnx", "onnx", "onnxscript")
    target = Path(out).expanduser()
    as_app = _is_app(format, target, runtime)
    folder, names = (target, app_paths()) if as_app else (target.parent, [target.name])
    inputs = model_files(model, options)
    with writing_to(folder, names, command="export", overwrite=overwrite, inputs=inputs) as outputs:
        loaded = as_model(model, **options if isinstance(model, Model) else {"device": "cpu"} | options)
        if as_app:
            web_runtime = runtime_files(runtime)
        remark(f"Exporting, which takes about a minute. {loaded.conformal.caveat}".rstrip())
        onnx = onnx_bytes(loaded)
        files = app_files(loaded, onnx, web_runtime) if as_app else {target.name: onnx}
        for name in names:
            with outputs.writing(name) as partial:
                partial.write_bytes(files[name])
    sizes = {"bytes": sum(map(len, files.values())), "classes": len(loaded.classes)}
    if as_app:
        return {"folder": str(target), "model_bytes": len(files[MODEL_FILE]), **sizes, **outputs.summary()}
    return {"file": outputs.kept_as.get(target.name, str(target)), **sizes}


def _is_app(format: str, target: Path, runtime: PathLike | None) -> bool:
    if format.lower() not in _FORMATS:
        raise unknown_name("format", format, _FORMATS)
    as_app, named_onnx = format.lower() == "app", target.suffix.lower() == ".onnx"
    if as_app and named_onnx:
        raise InputError(f"An app is a folder. Give --out a name such as app, not {target}.")
    if not (as_app or named_onnx):
        raise InputError(f"End --out in .onnx, such as model.onnx; {target} does not. For a phone, add --format app.")
    if runtime is not None and not as_app:
        raise InputError("--runtime is for --format app.")
    return as_app
