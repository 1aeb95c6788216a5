"""A second kind of model, made here, goes through the workflows with no change to them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import TINY, draw_folders
from typer.testing import CliRunner

import longleaf
from longleaf.cli.commands import app
from longleaf.collection import Collection
from longleaf.estimators import Discriminant
from longleaf.estimators.query_strategy import QueryStrategy
from longleaf.kinds.registry import KINDS
from longleaf.model.answers import Verdict


@dataclass
class Spread:
    usual_error: float
    errors: np.ndarray


class MeanRule:
    """Answers with a number: the mean of the classes' numbers, weighted by their probabilities."""

    caveat = ""

    def __init__(self, members, **options):
        (self.model,) = members
        self.classes, self.allowed = list(self.model.train_counts), np.ones(len(self.model.train_counts), bool)
        self.scorer = torch.nn.Module()
        self.scorer.forward = lambda embeddings: (self.model.head(embeddings[0]).softmax(1), 0 * embeddings[0][:, 0])

    def verdict(self, photos, pooling="mean"):
        chances = np.mean([photo.scores for photo in photos], 0)
        return Verdict(f"{chances @ np.float32(self.classes):.0f}", "ok", chances, [int(chances.argmax())])

    def columns(self, detail):
        return ["path", "label", "status", "give_or_take"]

    def cells(self, photo, verdict, detail):
        return {"label": verdict.label, "give_or_take": self.model.calibration.usual_error}

    def query_strategy(self):
        return QueryStrategy(self.model.head, self.model.novelty, 1)

    def is_shifted(self, strangeness):
        return False


class Amount:
    name, calibration_type, answer_rule, targets = "amount", Spread, MeanRule, staticmethod(Collection.targets)

    def takes(self, collection, recipe):
        return all(label.isdigit() for label in collection.class_sizes())

    def head_maker(self, recipe, split, device):
        return lambda scaling, classes: Discriminant(scaling)

    def calibrate(self, out_of_fold, rows, recipe):
        held = out_of_fold.held.within(rows)
        errors = np.abs(held.logits.argmax(1) - held.targets)
        return Spread(0.25 + float(errors.mean()), errors)

    def score_run(self, model, out_of_fold, roles, split, recipe):
        labels = np.where(roles.scored, np.array(list(model.train_counts), object)[out_of_fold.predictions], "")
        return self.scores(labels, split.collection), labels

    def evaluate(self, predictor, photos, against, must_find):
        labels = np.full(len(photos.collection), "", object)
        for together, verdict in photos.verdicts(predictor):
            labels[[photo.row for photo in together]] = verdict.label
        return self.scores(labels, photos.collection), labels

    def scores(self, labels, collection):
        errors = np.abs(labels[labels != ""].astype(int) - collection.labels[labels != ""].astype(int))
        return {"support": len(errors), "mean_error": float(errors.mean())}

    def summary(self, metrics):
        yield f"Mean error {metrics['mean_error']:.0f}"

    def write_report(self, path, scored, *, title, note=""):
        path.write_text(f"{title}: {scored.metrics['mean_error']}")


def test_another_kind_is_trained_stored_answered_scored_and_updated(run, tmp_path, monkeypatch):
    old, new = (draw_folders(tmp_path / str(n), dict.fromkeys("123", 8), start=n) for n in (0, 50))
    with monkeypatch.context() as patch:
        patch.setitem(KINDS, "amount", Amount())
        amounts = longleaf.train(old, tmp_path / "run", recipe="fast", **TINY)
        assert amounts.metrics["kind"] == "amount" and amounts.metrics["mean_error"] < 0.3
        assert "macro_f1" not in amounts.metrics

        answers = longleaf.load(amounts).predict(new, counts=tmp_path / "counts.csv")
        assert list(answers) == ["path", "label", "status", "give_or_take", "review_order", "taken_at"]
        assert answers["give_or_take"].min() >= 0.25 and pd.read_csv(tmp_path / "counts.csv")["ok"].sum() == 24
        assert "Mean error 0" in CliRunner().invoke(app, ["evaluate", str(amounts.folder), str(new)]).output
        assert longleaf.update(amounts, new, tmp_path / "more").metrics["support"] == 48
        with pytest.raises(longleaf.InputError, match="of one kind"):
            longleaf.load(amounts, run)
    with pytest.raises(longleaf.InputError, match="lacks: amount"):
        longleaf.load(amounts)
