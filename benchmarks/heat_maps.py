"""Does covering the hottest patches of a heat map lower the answer more than covering other patches?"""

import argparse

import numpy as np
import pandas as pd
from common import table_head, table_row, task
from PIL import Image
from scipy.special import logsumexp

import longleaf
from longleaf.model.heat_maps import draw_heat_map

CELLS, COVERED = 16, 38  # cells a side, and 15% of them


def covered(pixels: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """The photo with its mean colour over the cells of most heat."""
    hottest = np.isin(np.arange(CELLS**2), np.argsort(-heat, axis=None)[:COVERED]).reshape(CELLS, CELLS)
    mask = np.asarray(Image.fromarray(hottest).resize(pixels.shape[1::-1], Image.Resampling.NEAREST))
    return np.where(mask[..., None], pixels.mean((0, 1)).astype(np.uint8), pixels)


def falls(model: longleaf.Model, path: str, rng: np.random.Generator) -> np.ndarray:
    """How far the answer's log-odds fall with the hottest, random and central cells covered."""
    member = model.members[0]
    target = model.classes.index(model.predict(path)["label"][0])
    pictures = draw_heat_map(model, path, target, side=member.encoder.spec.views.size)
    pixels = np.asarray(pictures.seen)
    heat = np.asarray(Image.fromarray(pictures.heat).resize((CELLS, CELLS), Image.Resampling.BOX))
    central = -np.hypot(*(np.indices(heat.shape) - (CELLS - 1) / 2))
    versions = [pixels, *(covered(pixels, cells) for cells in (heat, rng.random(heat.shape), central))]
    logits = member.head.score(model.embed(versions)) / member.calibration.temperature
    log_odds = logits[:, target] - logsumexp(np.delete(logits, target, 1), 1)
    return log_odds[0] - log_odds[1:]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", metavar="TASK=RUN", help="a task, and a run that was trained on it")
    parser.add_argument("--photos", type=int, default=30)
    arguments = parser.parse_args()
    table_head("Task", "Hottest", "Random", "Central", "Photos where hottest beats random")
    for name, run in (pair.split("=", 1) for pair in arguments.runs):
        model, test, rng = longleaf.load(run, device="cpu"), task(name, "test"), np.random.default_rng(0)
        paths = pd.read_csv(test)["path"].sample(arguments.photos, random_state=0)
        results = np.array([falls(model, str(test.parent / path), rng) for path in paths])
        wins = (results[:, 0] > results[:, 1]).sum()
        table_row(f"`{name}`", *(f"{fall:.1f}" for fall in results.mean(0)), f"{wins} of {len(results)}")
