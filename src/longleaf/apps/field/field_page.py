"""What the field page's scripts are told about a model."""

import hashlib
from typing import Any

from longleaf.apps.pages import MOST_BYTES
from longleaf.model.predictor import Predictor

MOST_PHOTOS = 32  # of one plant


def page_settings(model: Predictor) -> dict[str, Any]:
    """What the scripts need, whether the model runs on a server or on the phone."""
    return {
        "model": _short_name(model),
        "classes": [name for name, allowed in zip(model.classes, model.rule.allowed, strict=True) if allowed],
        "pools": model.pool_photos != "none",
        "caveat": model.rule.caveat,
        "mostPhotos": MOST_PHOTOS,
        "mostBytes": MOST_BYTES,
    }


def verdict_rules(model: Predictor) -> dict[str, Any]:
    """What `verdict.js` needs to answer as the model does. A class that is ruled out has no prior."""
    conformal = model.rule.conformal
    return {
        "classes": model.classes,
        "imageSize": max(member.encoder.spec.views.size for member in model.members),
        "logPrior": [
            float(prior) if allowed else None
            for prior, allowed in zip(conformal.log_prior, model.rule.allowed, strict=True)
        ],
        "taxonomy": list(conformal.taxonomy.items()),
        "coverage": conformal.coverage,
        "floor": conformal.threshold,
        "supported": conformal.supported,
        "knowsUnknown": conformal.knows_unknown,
        "okUpTo": conformal.ok_up_to,
        "poolPhotos": model.pool_photos,
    }


def _short_name(model: Predictor) -> str:
    """An id by which the notebook records which model gave an answer."""
    digest = hashlib.sha256(repr(model.classes).encode())
    for tensor in model.rule.scorer.state_dict().values():
        digest.update(tensor.detach().flatten()[:4096].float().cpu().numpy().tobytes())
    return "m" + digest.hexdigest()[:6]  # the letter keeps a spreadsheet from reading it as a number
