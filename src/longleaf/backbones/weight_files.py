"""What is wrong with a file that was given as weights."""

import re
import zipfile
from pathlib import Path

from safetensors import SafetensorError, safe_open
from timm.models import load_state_dict

from longleaf.errors import InputError, first_line

_CUT_SHORT = "it is cut short or damaged, as after a broken download. Download it again."
_TRANSFORMERS_KEY = re.compile(r"(^|\.)(embeddings\.patch_embeddings?|embedder\.embedder)\.")


def check_weights_file(file: Path) -> None:
    if file.is_dir():
        raise InputError(
            f"{file} is a folder. Give --weights the file in it, such as model.safetensors; or, for the folder of a "
            f"timm or OpenCLIP model, pass --backbone local-dir:{file}."
        )
    if not file.is_file():
        raise InputError(f"The weights file {file} does not exist. weights is 'pretrained', 'random' or a file.")


def why_unloadable(file: Path, error: Exception) -> str:
    """The cause of the `error` that loading the file into a backbone gave."""
    try:
        with file.open("rb") as stream:
            start = stream.read(256)
    except OSError as unreadable:
        return f"it cannot be read: {unreadable.strerror}."
    if start[8:10] == b'{"':
        return _why_safetensors(file, error)
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return "it is a web page. Save the file behind that page's download button, not the page."
    if start.startswith(b"version https://git-lfs"):
        return "it is only a Git LFS pointer. Run `git lfs pull` in its repository, or download the file itself."
    if not start or (start.startswith(b"PK") and not zipfile.is_zipfile(file)):
        return _CUT_SHORT
    try:
        names = list(load_state_dict(str(file), weights_only=True))
    except Exception:  # unpickling fails in many ways
        return f"it is no file of plain PyTorch or safetensors weights ({first_line(error)})"
    return _why_names(names, error)


def _why_safetensors(file: Path, error: Exception) -> str:
    try:
        with safe_open(file, "pt") as opened:
            names, metadata = list(opened.keys()), opened.metadata() or {}
    except SafetensorError:
        return _CUT_SHORT
    if "longleaf_version" in metadata:
        return "it is a Longleaf model, which commands take as MODEL. --weights takes a backbone's own weights."
    if file.suffix != ".safetensors":
        return "it is a safetensors file, so its name must end in .safetensors."
    return _why_names(names, error)


def _why_names(names: list[str], error: Exception) -> str:
    if any(_TRANSFORMERS_KEY.search(str(name)) for name in names):
        return (
            "its layers are named for the transformers library. Take the same model's file from "
            "https://huggingface.co/timm."
        )
    detail = str(error).strip().splitlines()[:2][-1:]  # PyTorch names the first layer at fault in its second line
    return f"it is of another architecture, so name that with --backbone ({''.join(detail).strip()[:200]})"
