"""How `update` grows with the classes, on generated embeddings of `fast` and three photos a class."""

import numpy as np
import torch

import longleaf
from benchmarks.common import command, table_head, table_row
from longleaf.collection import Collection, Links
from longleaf.collection.copies.fingerprints import TrainingFingerprints
from longleaf.collection.decisions.settle import ledger_of
from longleaf.collection.decisions.statements import photo_ids
from longleaf.collection.splits.split import split_as
from longleaf.storage.outputs import Outputs
from longleaf.training.fit import start_encoder
from longleaf.training.refit.embedded import EmbeddedPhotos
from longleaf.training.refit.learn import learn
from longleaf.workflows.runs import write_run


def generated_run(folder, classes, recipe, encoder):
    rng, targets = np.random.default_rng(0), np.arange(3 * classes) // 3
    collection = Collection.of([f"{row}.jpg" for row in range(len(targets))], labels=[f"class {t}" for t in targets])
    digests = rng.integers(1, 256, (len(targets), 16), np.uint8)
    means, noise = (rng.standard_normal((rows, encoder.width), np.float32) for rows in (classes, len(targets)))
    photos = EmbeddedPhotos(
        encoder=encoder.fingerprint(),
        collection=collection,
        links=Links.none(len(targets)),
        embeddings=0.25 * means[targets] + noise,
        fingerprints=TrainingFingerprints.from_arrays(digests, np.zeros((len(targets), 66), np.uint8)),
        tuned_on=np.zeros(len(targets), bool),
        ledger=ledger_of(collection, photo_ids(digests)),
    )
    fitted = learn(photos, split_as(recipe, collection), recipe, encoder, torch.device("cpu"))
    return write_run(Outputs(folder, "train", overwrite=True), fitted, title="")


def main(scratch, classes=(100, 1000, 10_000)):
    table_head("Classes", "Seconds", "CPU seconds", "Peak MB")
    for count in classes:
        run = generated_run(scratch / f"run-{count}", count, *start_encoder(longleaf.load_recipe("fast")))
        done = command("update", run.folder, "--drop", "class 0", "--out", scratch / f"updated-{count}")
        table_row(count, f"{done.seconds:.1f}", f"{done.cpu_seconds:.1f}", done.peak_mb)
