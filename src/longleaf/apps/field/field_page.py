"""What the field page's scripts are told about a model."""

import hashlib
from typing import Any, Protocol

from longleaf.apps.field.signatures import signer_of
from longleaf.apps.pages import MOST_BYTES, page_files
from longleaf.errors import InputError
from longleaf.kinds.registry import kind_of
from longleaf.model.answers import AnswerRule, Verdict
from longleaf.model.predictor import Predictor

MOST_PHOTOS = 32  # of one plant


class PageRule(AnswerRule, Protocol):
    """The rule of a kind that goes to the field. Such a kind also has a script in `page/kinds/`."""

    def json_fields(self, verdict: Verdict) -> dict[str, Any]:
        """`candidates`, as each label's probability with the answer first; and the kind's own fields of the API."""


def page_kind(model: Predictor) -> str:
    """The name of the model's kind. Raises `InputError` if there are several, or if the page has no script for it."""
    kind = kind_of(model).name
    if f"page/kinds/{kind.replace(' ', '-')}.js" not in page_files("field"):
        raise InputError(f"This model's kind is '{kind}', which serve and the app cannot show. Use predict.")
    return kind


def page_settings(model: Predictor) -> dict[str, Any]:
    """What the scripts need, whether the model runs on a server or on the phone."""
    classes = [name for name, allowed in zip(model.classes, model.rule.allowed, strict=True) if allowed]
    verdicts = [member.class_verdicts for member in model.members]
    return {
        "model": _short_name(model, classes),
        "kind": page_kind(model),
        "classes": classes,
        "unreliable": [name for name in classes if any(one.get(name) == "unreliable" for one in verdicts)],
        "signs": signer_of(model) is not None,
        "pools": model.pool_photos != "none",
        "caveat": model.rule.caveat,
        "mostPhotos": MOST_PHOTOS,
        "mostBytes": MOST_BYTES,
    }


def verdict_rules(model: Predictor) -> dict[str, Any]:
    """What a script in `page/kinds/` needs to answer as the model does."""
    return {
        "kind": page_kind(model),
        "classes": model.classes,
        "allowed": model.rule.allowed.tolist(),
        "image_size": max(member.encoder.spec.views.size for member in model.members),
        "pool_photos": model.pool_photos,
        **model.rule.onnx_metadata(),
    }


def _short_name(model: Predictor, classes: list[str]) -> str:
    """An id by which the notebook records which model gave an answer."""
    digest = hashlib.sha256(repr(classes).encode())
    for tensor in model.rule.scorer.state_dict().values():
        digest.update(tensor.detach().flatten()[:4096].float().cpu().numpy().tobytes())
    return "m" + digest.hexdigest()[:6]  # the letter keeps a spreadsheet from reading it as a number
