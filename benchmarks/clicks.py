"""What a few hundred clicks on the marking page give, and how soon the map follows each.

A simulated person works the page's routes. On each photo that the page chooses, they click a few times, always in the
middle of the largest error that the true mask shows. They make no spot checks. `train` then learns from the file, and
is scored on the test photos. The benchmark `cover` gives the figures from masks.
"""

import re
import time

import cv2
import numpy as np
import pandas as pd
from fastapi.testclient import TestClient

import longleaf
from benchmarks.common import frames, table_head, table_row, task
from longleaf.apps.marking.marking_routes import create_marking_app
from longleaf.collection import Columns, read_collection
from longleaf.collection.marks import UNMARKED, flattened
from longleaf.workflows.review import open_session


def largest_error(truth, mapped):
    """The x and y of the deepest pixel in the largest patch of one class that the map has wrong, if there is one."""
    patches = []
    for place in np.unique(truth[(truth != mapped) & (truth != UNMARKED)]):
        _, numbers, facts, _ = cv2.connectedComponentsWithStats(np.uint8((truth == place) & (mapped != place)))
        areas = facts[1:, cv2.CC_STAT_AREA]
        patches.append((areas.max(), numbers == 1 + areas.argmax()))
    if not patches:
        return None
    patch = np.pad(max(patches, key=lambda one: one[0])[1], 1)
    depth = cv2.distanceTransform(np.uint8(patch), cv2.DIST_L2, 5)[1:-1, 1:-1]
    return tuple(map(int, np.unravel_index(depth.argmax(), depth.shape)[::-1]))


def as_numbers(reply, classes, shape):
    """The page's map at the size of the mask, with -1 while there is none."""
    if not reply["places"]:
        return np.full(shape, -1)
    places = np.array([classes.index(name) for name in reply["classes"]], np.uint8)[reply["places"]]
    small = np.repeat(places, reply["lengths"]).reshape(reply["size"][::-1])
    return cv2.resize(small, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def mark(name, labels, recipe, clicks, each):
    """Gives the seconds and the CPU seconds from each click to its map, and whether that has its class at the spot."""
    masks = read_collection(task(name, "train"), Columns(legend=task(name, "legend")), takes_marks=True)
    classes, photos, seen, times = masks.class_names(), frames(name)[0][["path"]], [], []
    with open_session([photos], Columns(), labels, Columns(kind="cover"), recipe=recipe) as session:
        client = TestClient(create_marking_app(session, []), base_url="http://localhost")
        file, layers = re.search(r'"file": "(\w+)"', client.get("/").text)[1], {}
        for row, photo in enumerate(photos["path"]):
            layers[session.pile.ids[session.pile.row_of_path[photo]]] = masks.layers(row)
        session.embedding.within(None)
        while len(times) < clicks:
            seen.append(photo := client.post("/api/next", json=seen).json())
            truth, reply = flattened(layers[photo], classes)[0], client.get("/api/map", params={"id": photo}).json()
            for _ in range(min(each, clicks - len(times))):
                mapped = as_numbers(reply, classes, truth.shape)
                for known in reply["marks"] * (not reply["places"]):  # a person knows that a map needs two classes
                    mapped[truth == classes.index(known["label"])] = classes.index(known["label"])
                if (spot := largest_error(truth, mapped)) is None:
                    break
                change = {"id": photo, "x": spot[0], "y": spot[1], "new": classes[truth[spot[::-1]]]}
                began = np.array([time.perf_counter(), time.process_time()])
                client.post("/api/decisions", json={"file": file, "changes": [change]}).raise_for_status()
                reply = client.get("/api/map", params={"id": photo}).json()
                spent = [time.perf_counter(), time.process_time()] - began
                times.append([*spent, as_numbers(reply, classes, truth.shape)[spot[::-1]] == truth[spot[::-1]]])
    return np.array(times).T


def main(scratch, tasks=("soy", "coffee-lesions"), recipe="fast", clicks=300, each=6):
    """`each` is the number of clicks on one photo."""
    table_head("Task", "Photos marked", "To the map, median s", "Slowest", "CPU s", "Clicks obeyed", "Mean IoU")
    for name in tasks:
        seconds, cpu_seconds, obeyed = mark(name, labels := scratch / f"{name}.csv", recipe, clicks, each)
        run = longleaf.train(labels, scratch / "run", recipe=recipe, overwrite=True)
        table_row(
            name,
            pd.read_csv(labels)["path"].nunique(),
            *(f"{value:.2f}" for value in (np.median(seconds), seconds.max(), np.median(cpu_seconds), obeyed.mean())),
            longleaf.evaluate(run, task(name, "test"), legend=task(name, "legend"))["mean_iou"],
        )
