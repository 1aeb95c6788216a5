"""Write the training tables of two tasks with their higher ranks, for `first_rank`. A crop stands in as a genus."""

import argparse
from pathlib import Path

import pandas as pd
from common import DATA, frames

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, required=True, help="a folder for the tables")
folder = parser.parse_args().out
folder.mkdir(parents=True, exist_ok=True)

ranks = pd.read_csv(DATA / "wild" / "labels.csv")[["label", "genus", "family"]].drop_duplicates("label")
frames("wild")[0].merge(ranks).to_csv(folder / "wild.csv", index=False)
leaves = frames("plantvillage-lt100")[0]
leaves.assign(genus=leaves["label"].str.split("___").str[0]).to_csv(folder / "plantvillage.csv", index=False)
