"""Two CPU processes that share the embedding. This file is also the script that torchrun starts."""

import io
import json
import os
import sys
from pathlib import Path

import pandas as pd
import pytest
from conftest import SIZES, TINY, draw_folders, torchrun

import longleaf
from longleaf.encoding import EmbeddingEngine

EACH = 30  # of each class, so that the processes are called on twice


def test_the_command_prints_one_table(run, new_photos):
    printed = torchrun("-m", "longleaf", "predict", run.folder, new_photos, "--device", "cpu")
    assert (
        pd.read_csv(io.StringIO(printed))["label"].tolist() == longleaf.load(run).predict(new_photos)["label"].tolist()
    )


def test_processes_share_the_photos_go_on_from_their_caches_and_give_one_processs_result(run, tmp_path):
    pile = draw_folders(tmp_path / "pile", dict.fromkeys(SIZES, EACH), start=3000)
    for name in ("a", "b"):
        (pile / "red" / f"{name}.jpg").write_text("not a photo")
    torchrun(__file__, run.folder, tmp_path)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in "01")

    assert first["results"] == second["results"]
    assert first["stopped"] >= 32 <= second["stopped"]
    assert first["stopped"] + first["predict"] == second["stopped"] + second["predict"] == 3 * EACH // 2
    assert first["evaluate"] == second["evaluate"] == 3 * EACH // 2
    assert first["audit"] == second["audit"] == 3 * EACH // 2

    longleaf.predict(run, pile, tmp_path / "alone.csv")
    pd.testing.assert_frame_equal(*(pd.read_csv(tmp_path / f"{name}.csv") for name in ("shared", "alone")), atol=1e-3)
    assert first["results"][0] == longleaf.evaluate(run, pile)["macro_f1"]
    assert first["results"][1] == longleaf.audit(pile, tmp_path / "audit-alone", **TINY)["findings"]


if __name__ == "__main__":
    from longleaf.survey.pile_record import PileRecord

    model, folder, rank = sys.argv[1], Path(sys.argv[2]), os.environ["RANK"]
    counts, real = {}, EmbeddingEngine.of_views
    os.environ["LONGLEAF_CACHE"] = str(folder / f"cache-{rank}")  # as on two machines

    def counted(step, command, *arguments, **options):
        sizes = []
        EmbeddingEngine.of_views = lambda self, views: sizes.append(len(views)) or real(self, views)
        try:
            return command(*arguments, device="cpu", **options)
        finally:
            counts[step] = sizes

    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):  # on both
        patch.setattr(PileRecord, "_add", lambda *_: 1 / 0)
        counted("stopped", longleaf.predict, model, folder / "pile", folder / "shared.csv")
    counted("predict", longleaf.predict, model, folder / "pile", folder / "shared.csv")
    scores = counted("evaluate", longleaf.evaluate, model, folder / "pile", cache_gb=0)
    audit = counted("audit", longleaf.audit, folder / "pile", folder / "audit", cache_gb=0, **TINY)
    results = [scores["macro_f1"], audit["findings"]]
    (folder / f"{rank}.json").write_text(
        json.dumps({step: sum(n) for step, n in counts.items()} | {"results": results})
    )
