"""A review: worked through its routes without a browser, or as a process of its own."""

from contextlib import contextmanager

from conftest import TINY
from fastapi.testclient import TestClient
from forking import Forked
from serving import link_of

import longleaf
from longleaf.apps.review.review_routes import create_review_app
from longleaf.collection import Columns
from longleaf.workflows.review import open_session

RECIPE = longleaf.load_recipe("fast", **TINY)


@contextmanager
def client_of(photos, labels, token=None, *, run=None, **of_labels):
    start = {"run": run} if run else {"recipe": RECIPE}
    with open_session([photos], Columns(), labels, Columns(**of_labels), **start) as session:
        if session.file.drawn is None:
            session.embedding.within(None)
        client = TestClient(create_review_app(session, [], token=token), base_url="http://localhost")
        client.session = session
        if not token:
            client.file = client.get("/").text.partition('{"file": "')[2][:16]
        yield client
        assert not session.failures


@contextmanager
def reviewing(folder, port=0, start=("--recipe", "tiny.toml")):
    words = ["-m", "longleaf", "review", "pile", "--labels", "labels.csv", *start]
    with Forked(*words, "--port", port, "--json", cwd=folder) as process:
        yield link_of(process), process


def decide(client, photos, label, old="", aside="", **more):
    new = {"label": label, "aside": aside}
    changes = [{"id": photo["id"], "old": {"label": old}, "new": new, **more} for photo in photos]
    return client.post("/api/decisions", json={"file": client.file, "changes": changes})
