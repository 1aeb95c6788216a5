"""`longleaf audit`."""

from collections import Counter
from pathlib import Path
from typing import Unpack

import pandas as pd

from longleaf.collection import Data
from longleaf.collection.photos.views import Views
from longleaf.collection.readers.read import read_collection, short_name
from longleaf.collection.readers.sheets import write_csv
from longleaf.collection.scan import Scan, scan
from longleaf.collection.splits.relatives import drop_leaks
from longleaf.collection.splits.split import clean_as, what_was_grouped
from longleaf.encoding import EmbeddingEngine
from longleaf.encoding.device import choose_device
from longleaf.evaluation.findings import (
    FINDINGS,
    clean_columns,
    clean_rows,
    drop_spare_copies,
    file_findings,
    label_findings,
    with_conflicts,
)
from longleaf.evaluation.label_ranking import rank_labels
from longleaf.recipes import load_recipe
from longleaf.report.audit_report import write_audit_report
from longleaf.storage.files import PathLike
from longleaf.storage.output_record import locked
from longleaf.storage.outputs import KeptAs, Outputs
from longleaf.storage.store import Store
from longleaf.training.embed import embed_rows
from longleaf.training.fit import start_encoder
from longleaf.workflows.arguments import TrainOptions, columns_and_settings

_FILES = ("findings.csv", "clean.csv", "ranking.csv", "report.html")


class Audit(KeptAs):
    photos: int
    kept: int
    remarks: list[str]
    labels_checked: bool
    findings: dict[str, int]  # by kind
    dropped: dict[str, int]  # by reason


def audit(
    data: Data,
    out: PathLike,
    *,
    test: Data | None = None,
    check_labels: bool = True,
    device: str = "auto",
    overwrite: bool = False,
    **options: Unpack[TrainOptions],
) -> Audit:
    """Find what is wrong with a collection, and write a report, the findings and a clean table into `out`.

    `options` are the table options and the cleaning settings of `train`. Labels are checked on the features of the
    `fast` recipe, whose settings can be changed too.
    """
    folder, hardware = Path(out).expanduser(), choose_device(device)
    columns, settings = columns_and_settings(options)
    recipe = load_recipe("fast", **settings)
    with locked(folder):
        listed = read_collection(data, columns, test=test, merge_names=recipe.merge_names)
        outputs = Outputs(folder, "audit", overwrite=overwrite)
        outputs.reserve(_FILES, inputs=[data, test, *listed.sources, recipe.weights])
        store = Store(budget_gb=recipe.cache_gb)
        embedder = EmbeddingEngine(start_encoder(recipe)[1], hardware, store) if check_labels else None

        scanned = scan(listed, Views(recipe.image_size), store)
        findings, ranking = list(file_findings(scanned, listed.reasons)), None
        if embedder and scanned.collection.usable.any():
            ranking = _rank(scanned, embedder)
            findings += label_findings(ranking)
        findings.sort(key=lambda finding: list(FINDINGS).index(finding.finding))
        collection = clean_as(recipe, scanned.collection, scanned.links)
        if recipe.repetition_filter == "conditional":  # as in `train`, which leaves them out until a person has chosen
            collection = with_conflicts(collection, scanned.collection)
        collection = drop_spare_copies(drop_leaks(collection, scanned.links), scanned.links.copies)

        paths, labels, reasons = collection.paths, collection.labels, collection.reasons
        with outputs.writing("findings.csv") as file:
            write_csv(
                file,
                ["path", "finding", "group", "label", "detail", "score", "kept"],
                (
                    (
                        paths[f.row],
                        f.finding,
                        f.group,
                        labels[f.row],
                        f.detail,
                        f.score,
                        "no" if reasons[f.row] else "yes",
                    )
                    for f in findings
                ),
            )
        kept = clean_rows(collection, findings)
        cells = clean_columns(collection, kept, findings)
        with outputs.writing("clean.csv") as file:
            write_csv(file, list(cells), zip(*cells.values(), strict=True))
        if ranking is not None:
            ranked = (
                scanned.collection.to_frame()
                .join(ranking.round(2), how="inner")
                .sort_values("suspicion", ascending=False)
            )
            with outputs.writing("ranking.csv") as file:
                write_csv(
                    file,
                    list(ranked),
                    ranked.astype(object).where(ranked.notna(), "").itertuples(index=False),
                )
        else:
            outputs.discard("ranking.csv")
        summary: Audit = {
            "photos": len(collection),
            "kept": len(kept),
            "remarks": [*collection.remarks, *what_was_grouped(scanned.collection, scanned.links)],
            "labels_checked": ranking is not None,
            "findings": dict(Counter(finding.finding for finding in findings)),
            "dropped": dict(Counter(filter(None, reasons)).most_common()),
        }
        with outputs.writing("report.html") as file:
            write_audit_report(
                file, findings, collection, kept, listed.splits, summary, ranking, title=short_name(data)
            )
        return {**summary, **outputs.summary()}


def _rank(scanned: Scan, embedder: EmbeddingEngine) -> pd.DataFrame:
    usable = scanned.collection.usable
    embeddings = embed_rows(embedder, scanned.pixels, usable)[usable]
    # The last block says what a photo shows; the earlier ones add textures, which any two photos share.
    of_last_block = embedder.encoder.column_weights(decay=0) > 0
    return rank_labels(scanned.collection, scanned.links.copies, embeddings, embeddings[:, of_last_block])
