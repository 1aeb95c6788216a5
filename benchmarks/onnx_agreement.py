"""Whether ONNX Runtime and `predict` agree on test seedlings, of which a fifth become large, non-square JPEGs."""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from common import table_head, table_row, task
from PIL import Image

import longleaf
from longleaf.collection import read_collection

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("models", nargs="+", type=Path)
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    paths = read_collection(task("seedlings", "test")).to_frame()["path"].sample(150, random_state=0).tolist()
    for number in range(0, len(paths), 5):
        large = Image.open(paths[number]).resize((3001, 2000) if number % 2 else (1200, 2133))
        large.save(path := f"{scratch}/{number}.jpg", quality=92)
        paths[number] = path
    table_head("Model", "--int8", "Same label", "Largest difference in probability", "Small photos alone")
    for source, int8 in itertools.product(arguments.models, (False, True)):
        model = longleaf.load(source)
        session = onnxruntime.InferenceSession(longleaf.export(model, f"{scratch}/model.onnx", int8=int8)["file"])
        ours = model.predict(paths, all_probabilities=True)[[f"p_{name}" for name in model.classes]].to_numpy()
        theirs = np.stack([session.run(None, {"photo": np.asarray(Image.open(path))})[0] for path in paths])
        gaps = abs(ours - theirs).max(1)
        same = int((ours.argmax(1) == theirs.argmax(1)).sum())
        table_row(source.name, int8, same, float(gaps.max()), float(np.delete(gaps, np.s_[::5]).max()))
