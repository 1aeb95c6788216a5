"""`Classifier` and `Embedder` among scikit-learn's own tools."""

import enum
import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import SIZES, TINY, draw
from PIL import Image
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import longleaf
from longleaf import Classifier, Embedder
from longleaf.encoding import EmbeddingEngine

Colour = enum.Enum("Colour", "RED GREEN")


def pictures(count, start):
    """Of two colours in turn, and their numbers. Each test takes its own `start`, so that none is cached."""
    colours = np.arange(count) % 2
    return [draw(start + number, colour) for number, colour in enumerate(colours)], colours


def files(folder):
    paths = sorted(folder.glob("*/*.jpg"))
    return paths, [path.parent.name for path in paths]


@pytest.fixture
def embedded(monkeypatch):
    """The number of photos in each batch that the network is given."""
    counts, real = [], EmbeddingEngine.of_views
    monkeypatch.setattr(EmbeddingEngine, "of_views", lambda self, views: counts.append(len(views)) or real(self, views))
    return counts


def test_it_learns_what_train_learns_and_saves_a_model(run, photos, new_photos, tmp_path):
    classifier, (new, truth) = Classifier("fast", **TINY).fit(*files(photos)), files(new_photos)
    assert is_classifier(classifier) and classifier.classes_.tolist() == sorted(SIZES)
    assert classifier.score(new, truth) > 0.8 and classifier.metrics_["support"] == sum(SIZES.values())
    saved = longleaf.load(classifier.save(tmp_path / "model.safetensors"))
    for model, tolerance in ((saved, 1e-5), (longleaf.load(run), 0.1)):
        columns = model.predict(new, all_probabilities=True)[[f"p_{name}" for name in classifier.classes_]]
        np.testing.assert_allclose(classifier.predict_proba(new), columns, atol=tolerance)
    with pytest.raises(longleaf.InputError, match="No photo is left"):
        longleaf.evaluate(saved, photos)

    (mine := tmp_path / "mine.safetensors").write_text("the user's own")
    with pytest.raises(longleaf.InputError, match="overwrite"):
        classifier.save(mine)
    copy = pickle.loads(pickle.dumps(classifier))
    np.testing.assert_array_equal(copy.predict_proba(new), classifier.predict_proba(new))


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_grid_search_over_groups_embeds_each_photo_once(embedded, tmp_path, in_memory):
    photos, colours = pictures(24, 5000 + 100 * in_memory)
    if not in_memory:
        for number, picture in enumerate(photos):
            photos[number] = tmp_path / f"{number}.png"
            picture.save(photos[number])
    plants = np.arange(24) // 4
    search = GridSearchCV(Classifier("fast", **TINY), {"discriminant_share": [0.5, 1]}, cv=GroupKFold(2))
    search.fit(photos, colours, groups=plants)
    assert search.best_score_ > 0.8 and search.best_estimator_.metrics_["recipe"]["image_size"] == 32
    assert sum(embedded) == 24


def test_the_embedder_feeds_a_pipeline_and_embeds_each_photo_once(embedded):
    photos, colours = pictures(24, 6000)
    pipeline = make_pipeline(Embedder("fast", **TINY), StandardScaler(), LogisticRegression())
    scores = cross_val_score(pipeline, np.stack(photos), colours, groups=np.arange(24) // 4, cv=GroupKFold(3))
    assert scores.mean() > 0.8 and sum(embedded) == 24
    assert clone(pipeline).set_params(embedder__image_size=48)[0].get_params()["image_size"] == 48
    copy = pickle.loads(pickle.dumps(pipeline.fit(photos, colours)))
    assert copy.predict(photos).tolist() == colours.tolist()


def test_the_embedder_gives_a_models_embeddings_from_a_column_of_a_frame(run, new_photos):
    frame = pd.DataFrame({"photo": list(map(str, files(new_photos)[0])), "height": 1.0}).iloc[::-1]
    transformer = make_column_transformer((Embedder("fast", **TINY), ["photo"])).set_output(transform="pandas")
    embeddings = transformer.fit_transform(frame)
    assert embeddings.index.equals(frame.index)
    np.testing.assert_array_equal(embeddings, longleaf.load(run).embed(frame["photo"].tolist()))


@pytest.mark.parametrize("labels", [(10, 2), (True, False), (0.5, 1.5), (("a", 1), ("b", 2)), tuple(Colour), (1, "x")])
def test_labels_keep_their_type(labels):
    photos, colours = pictures(12, 7000)
    y = [labels[colour] for colour in colours]
    classifier = Classifier("fast", **TINY).fit(photos, y)
    assert classifier.predict(photos).tolist() == y
    assert classifier.predict_proba(photos).sum(1) == pytest.approx(1)


def test_groups_stay_together_in_its_own_scores():
    photos, colours = pictures(12, 7000)
    classifier = Classifier("fast", **TINY).fit(photos, colours, groups=np.arange(12) // 4)
    assert classifier.metrics_["per_class"]["0"]["unrelated"] == 3


def test_a_class_without_a_readable_photo_keeps_its_column():
    photos, colours = pictures(12, 7000)
    classifier = Classifier("fast", **TINY).fit([b"junk", Image.new("RGB", (0, 0)), *photos], [-1, -1, *colours])
    assert classifier.classes_.tolist() == [-1, 0, 1]
    assert classifier.predict_proba(photos[:1])[0, 0] == 0 and classifier.predict(photos[:2]).tolist() == [0, 1]
    with pytest.raises(longleaf.InputError, match="position 1"):
        classifier.predict([photos[0], b"junk"])


def test_pictures_in_memory_leave_nothing_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LONGLEAF_CACHE", str(tmp_path))
    photos, colours = pictures(8, 8000)
    assert len(Classifier("fast", **TINY).fit(photos, colours).predict(photos)) == 8
    assert not list(tmp_path.rglob("*.pixels"))


def test_wrong_input_is_named():
    (photos, colours), classifier = pictures(4, 7000), Classifier("fast", **TINY)
    with pytest.raises(NotFittedError):
        classifier.predict(photos)
    for X, y, cause in [
        ("photos", colours, "sequence of photos"),
        (np.zeros((4, 3)), colours, "one column"),
        ([1, 2, 3, 4], colours, "not int"),
        (photos, colours[:3], "as many"),
        (photos, [0, 1, None, 1], "position 2"),
        (photos, [1, "1", 1, "1"], "differ as text"),
        (photos, [1] * 4, "two classes"),
    ]:
        with pytest.raises(longleaf.InputError, match=cause):
            classifier.fit(X, y)
    with pytest.raises(NotFittedError):
        classifier.predict(photos)
    with pytest.raises(longleaf.InputError, match="image_size"):
        Classifier("fast", image_sise=3).fit(photos, colours)
