"""The field page as static files with a model inside, which a phone installs and uses without a signal."""

import base64
import hashlib
import io
import json
import math
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from longleaf.apps.field import web_runtime
from longleaf.apps.field.field_page import page_settings, verdict_rules
from longleaf.apps.pages import media_type, page_files, render
from longleaf.encoding import Encoder
from longleaf.encoding.integer_blocks import cpu_session
from longleaf.errors import InputError
from longleaf.model.predictor import Predictor

# The ONNX file in thirds, since GitHub's upload page takes 25 MiB a file. IIS serves only endings that it knows.
_MODEL_PARTS = ("model-1.bin", "model-2.bin", "model-3.bin")
_GREEN = "#0b5323"
_ICONS = {f"icons/{side}.png": side for side in (192, 512)}
_TRIAL_PICTURE = "icons/192.png"
# Each leaves a little room above what the recipe `default` needs.
MOST_MB = 60
MOST_GIGAFLOPS = 100
_BYTES_A_WEIGHT = {8: 34 / 32, 4: 18.5 / 32}  # by the bits, with what a block shares
_TRAIN_FAST = (
    "Train one for it with `longleaf train DATA --recipe fast --out RUN`, and export that alone. "
    "`longleaf serve` can still run this one on a laptop."
)


def app_paths() -> list[str]:
    """The files that an app may have, in the order of writing. The service worker makes a phone fetch the rest."""
    assets = [*_MODEL_PARTS, *web_runtime.FILES, *web_runtime.GPU_FILES, *page_files("field"), *_ICONS]
    return [*assets, "manifest.json", "index.html", "service-worker.js"]


def app_files(model: Predictor, onnx: bytes, runtime_files: dict[str, bytes]) -> dict[str, bytes]:
    """The content of those `app_paths` that this app has."""
    size = math.ceil(len(onnx) / len(_MODEL_PARTS))
    files = {path: onnx[number * size : (number + 1) * size] for number, path in enumerate(_MODEL_PARTS)}
    files |= {**runtime_files, **page_files("field"), "manifest.json": _manifest()}
    files |= {path: _icon(side) for path, side in _ICONS.items()}
    app: dict[str, Any] = {
        "modelParts": [{"path": path, "digest": _digest(files[path])} for path in _MODEL_PARTS],
        "trial": {"path": _TRIAL_PICTURE, **_outputs(onnx, files[_TRIAL_PICTURE])},
        "rules": verdict_rules(model),
        "gpu": {"lacks": _not_for_gpu(onnx)} if web_runtime.GPU_FILES.keys() <= files.keys() else None,
    }
    settings = page_settings(model) | {"app": app}
    unversioned = render("field", "index.html", settings=settings).encode()
    app["version"] = hashlib.sha256(b"".join([*files.values(), unversioned])).hexdigest()[:16]
    files["index.html"] = render("field", "index.html", settings=settings).encode()
    listing = [
        {"path": path, "bytes": len(content), "digest": _digest(content), "type": media_type(path)}
        | {"forGpu": path in web_runtime.GPU_FILES}
        for path, content in files.items()
    ]
    worker = render("field", "service-worker.js", version=app["version"], files=listing)
    return files | {"service-worker.js": worker.encode()}


def phone_bits(model: Predictor) -> int:
    """8, or 4 for a network that fits no other way. Raises `InputError` if it is too large or too slow for a phone."""
    encoders = [engine.encoder for engine in model.engines]
    bits = 4 if any(_megabytes(encoder, 8) > MOST_MB for encoder in encoders) else 8
    encoder_mb = sum(_megabytes(encoder, bits) for encoder in encoders)
    head_mb = _values(model.rule.scorer) * 2 / 1e6
    if (size := encoder_mb + head_mb) > MOST_MB:
        remedy = _TRAIN_FAST if encoder_mb > MOST_MB / 2 else "Train one on the classes of your region alone."
        raise InputError(
            f"This model is too heavy for a phone: it would take {size:,.0f} MB, and the limit is {MOST_MB}. {remedy}"
        )
    if (work := sum(map(_gigaflops, encoders))) > MOST_GIGAFLOPS:
        raise InputError(
            f"This model is too heavy for a phone: a photo takes {work:,.0f} billion operations, "
            f"and the limit is {MOST_GIGAFLOPS}. {_TRAIN_FAST}"
        )
    return bits


def _outputs(onnx: bytes, picture: bytes) -> dict[str, Any]:
    """What the phone must make of a picture, if it computes rightly."""
    photo = np.asarray(Image.open(io.BytesIO(picture)))
    probabilities, strangeness = cpu_session(onnx).run(["probabilities", "strangeness"], {"photo": photo})
    return {"probabilities": probabilities.astype(float).round(3).tolist(), "strangeness": float(strangeness)}


def _not_for_gpu(onnx: bytes) -> list[str]:
    """The nodes that WebGPU takes on and fails at. It cannot resize a transformer's positions with antialiasing."""
    from onnx import load_from_string

    return [node.name for node in load_from_string(onnx).graph.node if node.op_type == "Resize"]


def _digest(content: bytes) -> str:
    """A digest in the form of Subresource Integrity."""
    return f"sha256-{base64.b64encode(hashlib.sha256(content).digest()).decode()}"


def _manifest() -> bytes:
    icons = [
        {"src": path, "sizes": f"{side}x{side}", "type": "image/png", "purpose": purpose}
        for path, side in _ICONS.items()
        for purpose in ("any", "maskable")
    ]
    manifest = {
        "name": "Longleaf",
        "start_url": "index.html",
        "scope": "./",
        "display": "standalone",
        "theme_color": _GREEN,
        "background_color": "#ffffff",
        "icons": icons,
    }
    return json.dumps(manifest, indent=1).encode()


def _icon(side: int) -> bytes:
    """A long leaf, inside the circle that a home screen may cut out."""
    picture = Image.new("RGB", (1024, 1024), _GREEN)
    half_widths = {y: 120 * math.sin(math.pi * (y - 140) / 660) for y in range(140, 801, 4)}
    right, left = ([(512 + sign * width, y) for y, width in half_widths.items()] for sign in (1, -1))
    pen = ImageDraw.Draw(picture)
    pen.polygon([*right, *reversed(left)], "white")
    pen.line([(512, 760), (512, 890)], "white", 24)
    pen.line([(512, 300), (512, 740)], _GREEN, 16)
    picture.rotate(-40, fillcolor=_GREEN).resize((side, side)).save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def _values(module: nn.Module) -> int:
    return sum(tensor.numel() for tensor in module.state_dict().values())


def _megabytes(encoder: Encoder, bits: int) -> float:
    """About as `shrunk` stores it: only the linear layers may have fewer bits than 8."""
    linear = sum(layer.weight.numel() for layer in encoder.modules() if isinstance(layer, nn.Linear))
    return (linear * _BYTES_A_WEIGHT[bits] + (_values(encoder) - linear) * _BYTES_A_WEIGHT[8]) / 1e6


def _gigaflops(encoder: Encoder) -> float:
    size = encoder.spec.views.size
    # The counter does not see into the fused kernels of attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        encoder(torch.zeros(1, 3, size, size, device=encoder.mean.device))
    return counter.get_total_flops() / 1e9
