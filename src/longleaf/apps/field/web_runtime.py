"""ONNX Runtime Web at one version: from a folder, from Longleaf's cache or from public CDNs, and always checked."""

import hashlib
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from longleaf.errors import InputError, first_line
from longleaf.progress import remark
from longleaf.storage.files import PathLike, atomic, existing, read_bytes
from longleaf.storage.store import cache_folder

VERSION = "1.31.1"
CDNS = [f"https://{host}/onnxruntime-web@{VERSION}/dist" for host in ("cdn.jsdelivr.net/npm", "unpkg.com")]
_MOST_MB = 64
_HOW_TO_FETCH = f"Run `npm install onnxruntime-web@{VERSION}` in a folder, and pass that folder as --runtime."
_PLACES_IN_FOLDER = ("", "dist", "package/dist", "node_modules/onnxruntime-web/dist")


class _File(NamedTuple):
    published_as: str
    sha256: str


# By their paths in the app. They are renamed because many hosts do not know the endings .mjs and .wasm.
FILES = {
    "runtime/ort.js": _File(
        "ort.wasm.bundle.min.mjs", "51bd7168175767324ab0acfcfc4ca94a096a3826e3ebac9ccc4f195eb865f8dd"
    ),
    "runtime/ort.bin": _File(
        "ort-wasm-simd-threaded.wasm", "4b884c203b0fa48d057be3332c65513ff85aa3c5bddd6946acc0fab7ecda001d"
    ),
}
# For a large model, on a phone with WebGPU. The builds that need no JSPI are larger than GitHub's upload page takes.
GPU_FILES = {
    "runtime/ort-gpu.js": _File(
        "ort.jspi.bundle.min.mjs", "d00754f28680c3e6a7d2cdf71f88f6d751da28b22af5aa72009ba22accb15cc4"
    ),
    "runtime/ort-gpu.bin": _File(
        "ort-wasm-simd-threaded.jspi.wasm", "b89a3efceeb6df2ba29a66fef59f48fd7b7c22a62af54c3cfe05e63863a07fd5"
    ),
}


def runtime_files(folder: PathLike | None, *, gpu: bool = False) -> dict[str, bytes]:
    """The content of each of the `FILES` and, with `gpu`, the `GPU_FILES`; from `folder` if one is given."""
    files = FILES | GPU_FILES if gpu else FILES
    return {path: _fetched(file) if folder is None else _in_folder(file, folder) for path, file in files.items()}


def _is_right(file: _File, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == file.sha256


def _in_folder(file: _File, folder: PathLike) -> bytes:
    paths = (existing(folder) / place / file.published_as for place in _PLACES_IN_FOLDER)
    if not (path := next(filter(Path.is_file, paths), None)):
        raise InputError(f"{folder} does not hold ONNX Runtime Web's {file.published_as}. {_HOW_TO_FETCH}")
    if not _is_right(file, content := read_bytes(path, most_mb=_MOST_MB)):
        raise InputError(f"{path} is not that of ONNX Runtime Web {VERSION}: its digest differs. {_HOW_TO_FETCH}")
    return content


def _fetched(file: _File) -> bytes:
    kept = cache_folder().parent / "onnxruntime-web" / file.published_as
    with suppress(OSError):
        if _is_right(file, content := kept.read_bytes()):
            return content
    content = _downloaded(file)
    with suppress(OSError), atomic(kept) as partial:  # without a cache it only costs another download
        partial.write_bytes(content)
    return content


def _downloaded(file: _File) -> bytes:
    failures = []
    for url in (f"{cdn}/{file.published_as}" for cdn in CDNS):
        remark(f"Downloading {url}")
        try:
            with urllib.request.urlopen(url, timeout=30) as response:
                if _is_right(file, content := response.read(_MOST_MB * 2**20)):
                    return content
            failures.append(f"{url}: what came has the wrong digest")
        except (OSError, HTTPException) as error:
            failures.append(f"{url}: {first_line(error)}")
    raise InputError(
        f"Cannot download {'; nor '.join(failures)}. Connect to the internet once (behind a proxy, set HTTPS_PROXY), "
        f"or fetch it another way. {_HOW_TO_FETCH}"
    )
