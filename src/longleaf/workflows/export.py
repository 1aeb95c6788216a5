"""`longleaf export`: a model as an ONNX file, or inside an app for a phone."""

from pathlib import Path
from typing import TypedDict, Unpack

from longleaf.apps.field.field_page import page_kind
from longleaf.apps.field.phone_app import app_files, app_paths, phone_bits
from longleaf.apps.field.signatures import signer_of
from longleaf.apps.field.web_runtime import runtime_files
from longleaf.errors import InputError, need_extra, unknown_name
from longleaf.model.onnx_graph import onnx_bytes
from longleaf.progress import remark
from longleaf.storage.files import PathLike
from longleaf.storage.outputs import writing_to
from longleaf.workflows.loaded import LoadOptions, Model, ModelSource, as_predictor, model_files

_FORMATS = ("onnx", "app")


class ExportedFile(TypedDict):
    file: str
    bytes: int
    classes: int


class ExportedApp(TypedDict):
    folder: str
    bytes: int  # the most that a phone downloads
    model_bytes: int
    classes: int


def export(
    model: ModelSource,
    out: PathLike,
    *,
    format: str = "onnx",
    int8: bool = False,
    runtime: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[LoadOptions],
) -> ExportedFile | ExportedApp:
    """Write one ONNX file that needs no PyTorch, or an app for a phone that needs no signal. Needs the extra `onnx`.

    Args:
        model: A model file, a run folder, a loaded model, or a list of files or folders as an ensemble.
        out: The `.onnx` file, or the app's folder.
        format: `onnx` or `app`. The graph takes one RGB photo as uint8, of shape (height, width, 3).
        int8: Store the weights in 8 bits, for a quarter of the size. The app has 8 or 4 by itself.
        runtime: A folder with ONNX Runtime Web, which is otherwise downloaded for the app.
        overwrite: Replace files that Longleaf would otherwise keep; never an input or a photo.
        **options: Those of `load`.

    Returns:
        The `file` or `folder` that was written, its size in `bytes`, and the number of `classes`.
    """
    need_extra("onnx", "onnxscript")
    from longleaf.model.onnx_shrinking import shrunk

    target = Path(out).expanduser()
    as_app = _is_app(format, target, runtime)
    folder, names = (target, app_paths()) if as_app else (target.parent, [target.name])
    inputs = model_files(model, options)
    with writing_to(folder, names, command="export", overwrite=overwrite, inputs=inputs) as outputs:
        if not isinstance(model, Model):
            options.setdefault("device", "cpu")
        loaded = as_predictor(model, **options)
        bits, signer = 8 if int8 else None, None
        if as_app:
            page_kind(loaded.of_whole_photos("The app"))
            bits, signer = phone_bits(loaded), signer_of(loaded)
            web_runtime = runtime_files(runtime, gpu=bits == 4)  # a smaller model is quick enough without
        remark(f"Exporting, which takes about a minute. {loaded.rule.caveat}".rstrip())
        onnx = onnx_bytes(loaded, signer)
        onnx = shrunk(onnx, bits) if bits else onnx
        files = app_files(loaded, onnx, web_runtime) if as_app else {target.name: onnx}
        for name in names:
            if name in files:
                with outputs.writing(name) as partial:
                    partial.write_bytes(files[name])
            else:
                outputs.discard(name)
    size, classes = sum(map(len, files.values())), len(loaded.classes)
    if not as_app:
        return ExportedFile(file=outputs.kept_as.get(target.name, str(target)), bytes=size, classes=classes)
    if outputs.kept_as:
        raise InputError(f"The app in {target} is not whole, so do not upload it. Export it again, to a new folder.")
    return ExportedApp(folder=str(target), bytes=size, model_bytes=len(onnx), classes=classes)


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
