"""Whether ONNX Runtime and `predict` agree on test seedlings, of which a fifth become large JPEGs.

Without --model, it trains `fast` on `seedlings-lt50`.
"""

import numpy as np
import onnxruntime
from PIL import Image

import longleaf
from benchmarks.common import table_head, table_row, task, trained
from longleaf.collection import read_collection


def main(scratch, model=None):
    paths = read_collection(task("seedlings", "test")).to_frame()["path"].sample(150, random_state=0).tolist()
    for number in range(0, len(paths), 5):
        large = Image.open(paths[number]).resize((3001, 2000) if number % 2 else (1200, 2133))
        large.save(path := f"{scratch}/{number}.jpg", quality=92)
        paths[number] = path
    model = longleaf.load(model or trained(task("seedlings-lt50", "train"), scratch))
    table_head("--int8", "Same label", "Largest difference in probability", "Small photos alone")
    for int8 in (False, True):
        session = onnxruntime.InferenceSession(longleaf.export(model, f"{scratch}/model.onnx", int8=int8)["file"])
        ours = model.predict(paths, all_probabilities=True)[[f"p_{name}" for name in model.classes]].to_numpy()
        theirs = np.stack([session.run(None, {"photo": np.asarray(Image.open(path))})[0] for path in paths])
        gaps = abs(ours - theirs).max(1)
        same = int((ours.argmax(1) == theirs.argmax(1)).sum())
        table_row(int8, same, float(gaps.max()), float(np.delete(gaps, np.s_[::5]).max()))
