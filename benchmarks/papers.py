"""Whether the claims of the two papers hold. All parts but long_tail want a GPU.

The runs gather in the folder --out, each part with its report, and finished ones are reused.
"""

import pandas as pd

import longleaf
from benchmarks import ROOT
from benchmarks.common import by_name, data, frames, table_head, table_row


def compare(photos, out, **options):
    arms = longleaf.compare(photos, out, **options)["arms"]
    table_head(out.name, "Macro-F1", "Photos seen", "Against the first", "From", "To")
    for name, arm in arms.items():
        gap = arm.get("against_first", {}).get("macro_f1", {"difference": None, "interval": (None, None)})
        table_row(name, arm["macro_f1"], round(arm["photos_seen"]), gap["difference"], *gap["interval"])


def ymuft(out):
    compare(data("seedlings"), out / "ymuft", recipe="ymuft-paper", strategies=["natural", "ymuft"])


def long_tail(out):
    train, test = frames("seedlings-lt50")
    strategies = ["natural", "ymuft", "min-threshold", "smoothed", "balanced"]
    compare(train, out / "long_tail", test=test, recipe=ROOT / "benchmarks/small-network.toml", strategies=strategies)


def non_local(out):
    train, test = frames("wild")
    arms = ["non_local=true", "non_local=false", "channel_block=true"]
    compare(train, out / "non_local", test=test, recipe="plantclef-paper", arms=arms)
    members = sorted((out / "non_local/runs").glob("non_local-true-*"))
    table_head(f"Ensemble of {len(members)}", "Macro-F1", "From", "To")
    for pooling in ("mean", "max"):
        scores = longleaf.evaluate(longleaf.load(*members, pool_models=pooling), test)
        table_row(pooling, scores["macro_f1"], *scores["macro_f1_interval"])


def first_rank(out):
    """With `accurate`, the recipe that a gain would go into. In PlantVillage, a crop stands in as a genus."""
    train, test = frames("wild")
    ranks = pd.read_csv(data("wild", "labels.csv"))[["label", "genus", "family"]].drop_duplicates("label")
    arms = ["first_rank=none", "first_rank=genus", "first_rank=family"]
    compare(train.merge(ranks), out / "first_rank-wild", test=test, recipe="accurate", arms=arms)
    train, test = frames("plantvillage-lt100")
    train["genus"] = train["label"].str.split("___").str[0]
    compare(train, out / "first_rank-plantvillage", test=test, recipe="accurate", arms=arms[:2])


PARTS = by_name(ymuft, long_tail, non_local, first_rank)


def main(_, parts=tuple(PARTS), out=ROOT / "benchmarks/out/papers"):
    for part in parts:
        PARTS[part](out)
