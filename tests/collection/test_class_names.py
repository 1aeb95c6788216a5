"""Which names are one class, and which are only nearly the same."""

import pytest

from longleaf import InputError
from longleaf.collection.class_names import as_known_names, find_class, known_class, nearly_equal_names


@pytest.mark.parametrize(("typed", "meant"), [("fat_HEN ", "Fat hen"), ("7", "007"), ("oak", "oak"), ("Oak", "Oak")])
def test_a_typed_name_finds_its_class(typed, meant):
    assert known_class(typed, ["Fat hen", "007", "oak", "Oak"]) == meant


def test_a_slip_finds_no_class():
    assert find_class("Fat hem", ["Fat hen"]) is None
    with pytest.raises(InputError, match="Did you mean 'Fat hen'"):
        known_class("Fat hem", ["Fat hen"])


def test_other_numbers_and_ranges_are_corrections():
    names = ["5-1", "6-10", "8", "1.5", "06-Jan", "May", "Maize 1", "Gen 5", "10-20-10", "2024-01-06"]
    assert list(as_known_names(names, ["1-5", "007", "15", "20-10-10", "2024-06-01"]).values()) == names


@pytest.mark.parametrize(
    ("one", "other", "near"),
    [
        ("Quercus robur", "Quercus robor", True),
        ("healthy", "haelthy", True),
        ("Fat hen", "fat-hen", True),
        ("Érable", "Erable", True),
        ("Stellaria media (L.) Vill.", "Stellaria media", True),
        ("Poa annua L.", "Poa annua Linnaeus, 1753", True),
        ("Tomato leaf Mold", "Tomato leaf Curl", False),
        ("type A", "type B", False),
        ("1.5", "15", False),
        ("stage 10", "stage 11", False),
        ("Quercus robur", "Quercus rubra", False),
    ],
)
def test_nearly_equal_names(one, other, near):
    assert bool(nearly_equal_names([one, other])) == near
