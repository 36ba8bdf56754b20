"""How a CSV file is read: the rules of docs/tables.md, each with its right value."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dppfl import InputError
from dppfl.learning.tables.rows import Rows, read_rows
from dppfl.learning.tables.scaling import Scaling, parts_for, sums_of
from dppfl.learning.tables.schema import Schema, guess_schema
from dppfl.learning.tables.sheet import MAX_BYTES, read_sheet
from dppfl.runs.sums import simulated_sum
from dppfl_spec import Config

SCHEMA = Schema(
    target="label", classes=["ill", "well"], numeric=["dose"], categorical={"ward": ["a", "b"]}
)
CLEAN = "dose,ward,label\n1234.5,a,ill\n-0.25,b,well\n"


def sheet_of(text):
    Path("site.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_sheet(Path("site.csv"), "label")


def read(text, schema=SCHEMA):
    return read_rows(sheet_of(text), schema, "label")


def guess(text, ignore=None, categorical=None):
    return guess_schema(sheet_of(text), "label", False, ignore, categorical)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffdose;ward;label\r\n1.234,5;a;ill\r\n-0,25;b;well\r\n",
        "dose\tward\tlabel\r1 234,5\ta\till\r−0,25\tb\twell",
        '"dose", "ward", "label"\n"1,234.5", "a", "ill"\n-.25, b , well \n',
        "Trial 7,,\n\ndose,ward,label,\n1.2345e3,a,ill,\n,,,\n\n-0.25,b,well,\n",
        CLEAN.replace(",a,", ",a\0\0,"),
        "sep=;\ndose;ward;label\n1234.5;a;ill\n-0.25;b;well\n",
        ",Label,notes, WARD,Dose\n0,ILL,x,A,1234.5\n1,Well,y,B,-0.25\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(text):
    rows = read(text)
    assert (rows.numbers.tolist(), rows.codes.tolist()) == ([[1234.5], [-0.25]], [[0, 0], [1, 1]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN + "1,a,dead\n", "row 4, column 'label': 'dead' is none of the task's classes"),
        (CLEAN + "\n1,c,ill\n", "row 5, column 'ward': 'c' is none of the task's categories"),
        (CLEAN + "1,a,NA\n", "row 4, column 'label': 'NA' is a missing target"),
        (CLEAN + "<5,a,ill\n", "row 4, column 'dose': '<5' is not a number"),
        (CLEAN + "8.5 €,a,ill\n", "'8.5 €' is not a number: remove any unit"),
        (CLEAN.replace("dose", "DOSIS"), "has no column 'dose': the nearest is 'DOSIS'"),
        (CLEAN + "inf,a,ill\n", "row 4, column 'dose': 'inf' is not a number"),
        (CLEAN + "1e999,a,ill\n", "row 4, column 'dose': '1e999' is beyond the limit"),
        (CLEAN + '"1,5",a,ill\n', "row 4, column 'dose': '1,5' does not have the column's"),
        ('dose,ward,label\n"1,234",a,ill\n', "row 2, column 'dose': '1,234' may have a decimal"),
        ("dose;ward;label\n1.234;a;ill\n", "row 2, column 'dose': '1.234' may have a decimal"),
        (CLEAN + "1,5,a,ill\n", "row 4, starts with '1' and has 4 cells"),
        (CLEAN + "1,a\n", "row 4, starts with '1' and has 2 cells"),
        (CLEAN + '"1,a,ill\n', "row 4: .* check its quotes"),
        (CLEAN.replace("dose", "doses"), "has no column 'dose': the nearest is 'doses'"),
        (CLEAN.replace("label", "labels"), "has no column 'label': the nearest is 'labels'"),
        (CLEAN.replace("ward", "Dose"), "row 1: two columns are called 'Dose'"),
        (CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
        ("dose,ward,label\n", "no rows below its header"),
        ("", "is empty"),
    ],
)
def test_what_has_no_one_meaning_is_refused_by_its_place(text, words):
    with pytest.raises(InputError, match=words):
        read(text)


def test_a_file_past_the_limit_is_not_read():
    with Path("big.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 256 MiB"):
        read_sheet(Path("big.csv"), "label")


def test_a_missing_number_is_the_mean_and_a_missing_category_is_none():
    rows = read("dose,ward,label\n10,a,ill\n30,b,ill\n,,well\nN/A,?,well\n")
    inputs, targets = Scaling.of(SCHEMA, sums_of(rows)).examples(rows)
    assert inputs.tolist() == [[-1, 1, 0], [1, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert targets.tolist() == [0, 0, 1, 1]


def test_the_guess_tells_numbers_from_categories_and_takes_the_users_word():
    text = "id,stage,ward,label\n1,10,b,1\n2,2,a,0.0\n3,,a,1.0\n"
    assert guess(text).form == ("label", ["0", "1"], ["id", "stage"], {"ward": ["a", "b"]})
    assert guess(text, "ID, ward", "stage").form[2:] == ([], {"stage": ["2", "10"]})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,label\n" + "".join(f"p{n},{n % 2}\n" for n in range(30)), "'id' has 30 .* --ignore"),
        ("x,label\n" + "".join(f"1,{n}.5\n" for n in range(30)), "--loss mse"),
        (CLEAN + "1,a,ill\n1,a,Ill\n", "row 5, column 'label': 'Ill' is nearly 'ill'"),
        ("x,label\n1,ill\n2,ill\n", "two classes or more"),
    ],
)
def test_a_doubtful_guess_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        guess(text)


@pytest.mark.parametrize("form", ["{}%", "<{}", "€ {}", "{:02}.03.2024"])
def test_numbers_with_a_unit_and_dates_are_not_taken_for_many_categories(form):
    text = "x,label\n" + "".join(f"{form.format(n % 21)},{n % 2}\n" for n in range(100))
    with pytest.raises(InputError, match=r"'x' has 21 different .* remove any unit.* a date"):
        guess(text)
    assert guess(text, categorical="x").inputs == 21


def test_many_classes_that_are_numbers_hint_at_a_regression():
    with pytest.warns(UserWarning, match="21 different numbers.* --loss mse"):
        guess("x,label\n" + "".join(f"{n},{n % 21}\n" for n in range(100)))


def test_a_mark_that_only_other_columns_explain_is_named():
    schema = Schema(target="label", numeric=["dose"])
    with pytest.warns(UserWarning, match="column 'dose': '1.708' is read as 1708, since"):
        assert read("dose;label\n1.708;0,5\n", schema).numbers.tolist() == [[1708, 0.5]]


def test_a_site_is_told_of_a_column_that_is_empty_or_in_other_units():
    def misfits(*units):
        heights = np.random.default_rng(0).normal(1.7, 0.1, (len(units), 50, 1))
        sites = [
            Rows(own * unit, np.zeros((50, 2), int))
            for own, unit in zip(heights, units, strict=True)
        ]
        totals = [sum(parts) for parts in zip(*map(sums_of, sites), strict=True)]
        return " ".join(Scaling.of(SCHEMA, totals).misfits(sites[0]))

    assert misfits(1, 1, 1.05) == ""
    assert "'dose' is empty here" in misfits(np.nan, 1, 1)
    assert "same unit" in misfits(100, 1, 1) and "same unit" in misfits(1, 1, 100)


@settings(max_examples=12)
@given(st.integers(-30, 30), st.sampled_from([0, -3, 1e9]), st.integers(0, 99))
def test_the_securely_summed_scaling_is_that_of_the_pooled_rows_at_any_size(power, offset, seed):
    unit = 10.0 ** min(power, 28)
    values = (np.random.default_rng(seed).normal(size=(30, 1)) + offset) * unit
    sites = [Rows(part, np.zeros((len(part), 2), int)) for part in np.split(values, [1, 9])]
    like = Config.create(clients=3, parameters=1)
    found = Scaling.of(SCHEMA, simulated_sum(like, parts_for(SCHEMA), list(map(sums_of, sites))))
    assert found.means[0] == pytest.approx(values.mean(), rel=1e-12, abs=1e-12 * unit)
    assert found.spreads[0] == pytest.approx(values.std(), rel=1e-6, abs=0)


def test_a_constant_or_empty_column_gives_zeros():
    for cell in ("0.1", ""):
        rows = read("dose,ward,label\n" + f"{cell},a,ill\n" * 7)
        assert Scaling.of(SCHEMA, sums_of(rows)).examples(rows)[0][:, 0].tolist() == [0] * 7
