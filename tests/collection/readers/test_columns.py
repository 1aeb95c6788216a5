"""What a table says of a photo beside its label."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import pairs, put, touch
from hypothesis import given
from hypothesis import strategies as st

from longleaf.collection import Columns, Links, read_collection, read_photos, related_sets, split_collection
from longleaf.collection.readers.dates import read_dates
from longleaf.collection.readers.sheets import write_csv
from longleaf.collection.splits.split_csv import split_table


@pytest.fixture
def table(tmp_path):
    """Writes a row of these cells for each of the photos 0.jpg, 1.jpg and so on."""

    def table(header, *rows):
        touch(tmp_path, *(f"{n}.jpg" for n in range(len(rows))))
        return put(tmp_path / "t.csv", f"path,{header}", *(f"{n}.jpg,{row}" for n, row in enumerate(rows)))

    return table


@pytest.mark.parametrize("text", ["n/a", "N.A.", "-", "—", "?", "Unknown", "#N/A", "-1", "-1.0", "none", "(blank)"])
def test_a_placeholder_is_no_observation_or_group(table, tmp_path, text):
    collection = read_collection(table("label,observation,group,site,split", f"oak{f',{text}' * 4}", "elm,0,0,0,"))
    assert collection.observations.tolist() == collection.groups.tolist() == collection.sites.tolist() == ["", "0"]
    (tmp_path / "0.xml").write_text(f"<Image><ObservationId>{text}</ObservationId></Image>", "utf-8")
    assert read_photos(tmp_path).observations.tolist() == ["", ""]


def test_spellings_of_one_group_stay_together(table):
    collection = read_collection(table("label,group", "a,Plot 1", "a,plot_1", "a,7", "a,7.0"))
    assert np.bincount(related_sets(collection, Links.none(4))).tolist() == [2, 2]


def test_the_site_column_is_the_widest_that_a_split_can_use(table):
    rows = [f"{'ab'[n % 2]},home,{'xy'[n % 2]},{n // 4}" for n in range(8)]
    file = table("label,Site,field,Plot ID", *rows)
    assert read_collection(file).site_column == "Plot ID"
    assert not any(read_collection(file, Columns(group_column="")).sites)


@pytest.mark.parametrize("header", ["split", "Subset"])
def test_holdout_means_test(table, header):
    file = table(f"label,{header}", "a,Train", "a,holdout", "a,Hold-out")
    assert read_collection(file).splits.tolist() == ["train", "test", "test"]


def test_own_columns_time_and_place(table):
    file = table("label,Date,lat,long,note,note", "oak,30.6.2024,52.5,-1.5,wet,tall")
    collection = read_collection(file)
    assert {name: cells[0] for name, cells in collection.own_columns.items()} == {
        "Date": "30.6.2024",
        "note": "wet",
        "note (column 7)": "tall",
    }
    assert (collection.taken_at[0], collection.latitude[0], collection.longitude[0]) == ("2024-06-30", 52.5, -1.5)
    assert collection.sources == (file,)
    assert read_photos(file).own_columns["label"].tolist() == ["oak"]


def test_dates_that_say_too_little_are_not_completed(table):
    assert read_dates(["May 2024", "2024", "2024-05-01/2024-05-09", "spring", "n/a"])[0] == [""] * 5
    assert "'01/02/2024'" in read_collection(table("label,date", "oak,01/02/2024")).remarks[0]


def test_a_genus_beside_its_own_species_is_pointed_out(table):
    assert "'Poa sp.' and 'Poa annua'" in read_collection(table("label", "Poa annua", "Poa sp.")).remarks[0]
    assert not read_collection(table("label", "Poa annua", "Rubus sp.", "Rubus")).remarks


def test_several_sources_are_one_collection(tmp_path):
    touch(tmp_path, "may/Fat hen/a.jpg", "may/Fat hen/b.jpg", "may/oak/c.jpg", "june/fat_hen/d.jpg")
    plots = put(tmp_path / "plots.csv", "path,label,group,split", "may/oak/c.jpg,oak,7,test")
    corrections = put(tmp_path / "corrections.csv", "path,label", "may/oak/c.jpg,elm")
    collection = read_collection([tmp_path / "may", tmp_path / "june", plots, corrections])
    assert pairs(collection) == [("a.jpg", "Fat hen"), ("b.jpg", "Fat hen"), ("d.jpg", "Fat hen"), ("c.jpg", "elm")]
    assert (collection.groups[3], collection.splits[3]) == ("7", "test")


@pytest.mark.parametrize("release", ["0.2.0", "this"])
def test_a_runs_split_is_still_longleafs_own(table, tmp_path, release):
    def split(file):
        return split_collection(read_collection(file), Links.none(20), val_share=0.2)

    first = split(table("label", *"ab" * 10)).collection
    write_csv(tmp_path / "split.csv", *split_table(first, np.ones(20, int)))
    if release == "0.2.0":
        pd.read_csv(tmp_path / "split.csv")[["path", "label", "split"]].to_csv(tmp_path / "split.csv", index=False)
        put(tmp_path / "metrics.json", '{"learned_held_out": true}')
    again = split(tmp_path / "split.csv")
    assert again.collection.splits.tolist() == first.splits.tolist()
    assert not again.held_by_user.any()


def test_nearly_equal_names_are_pointed_out_and_not_merged(table):
    collection = read_collection(table("label", "Poa annua", "Poa anua"))
    assert len(collection.class_sizes()) == 2
    assert "'Poa annua' and 'Poa anua'" in collection.remarks[0]


@pytest.mark.parametrize("label", ["Érable", "oak"])
def test_only_text_that_excel_would_garble_is_marked(tmp_path, label):
    write_csv(tmp_path / "t.csv", ["path", "label"], [["a.jpg", label]])
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbf") != label.isascii()
    assert pd.read_csv(tmp_path / "t.csv").to_dict("records") == [{"path": "a.jpg", "label": label}]
    assert [file.name for file in tmp_path.iterdir()] == ["t.csv"]


@given(
    labels=st.lists(
        st.sampled_from(["oak", "007", "NA", "Érable, rouge", '5" pot', "Fat hen"]), min_size=1, max_size=6
    ),
    notes=st.lists(st.text('ab ,;|"\t\né', max_size=6), min_size=6, max_size=6),
    order=st.permutations(["path", "label", "note"]),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    above=st.sampled_from(["", "Survey\n\n", "Photos, by species\n"]),
)
def test_any_way_of_saving_a_table_reads_the_same(labels, notes, order, separator, encoding, above):
    names = [f"{n}.jpg" for n in range(len(labels))]
    frame = pd.DataFrame({"path": names, "label": labels, "note": notes[: len(labels)]})[order]
    with tempfile.TemporaryDirectory() as folder:
        touch(Path(folder), *names)
        (Path(folder) / "t.csv").write_bytes((above + frame.to_csv(sep=separator, index=False)).encode(encoding))
        assert pairs(read_collection(Path(folder) / "t.csv")) == list(zip(names, labels, strict=True))
