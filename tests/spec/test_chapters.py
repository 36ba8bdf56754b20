"""Fails when the chapters, the worked example and the code drift apart."""

import re
from pathlib import Path

import pytest

import chapters
from dppfl_spec import Code, Config, Refusal, constants
from dppfl_spec import equations as eq

ROOT = Path(__file__).parents[2]
RULES = dict(chapters.rules())
PROSE = " ".join(" ".join(RULES.values()).split())
CODE = "\n".join(
    path.read_text(encoding="utf-8")
    for package in ("spec/dppfl_spec", "reference/dppfl_reference")
    for path in (ROOT / package).rglob("*.py")
)
FAMILIES = "|".join({number.split("-")[0] for number in RULES})


def cited(text):
    numbers = set(re.findall(rf"\b(?:{FAMILIES})-\d+", text))
    for family, first, last in re.findall(r"([A-Z]+)-(\d+) to \1-(\d+)", text):
        numbers |= {f"{family}-{n}" for n in range(int(first), int(last))}
    return numbers


def test_the_layout_tables_and_the_worked_example_are_what_the_code_gives():
    for chapter, text in chapters.rendered().items():
        assert chapters.read(chapter) == text, "run `make generated`"


def test_the_code_cites_exactly_the_rules_that_the_chapters_state():
    assert len(RULES) == len(chapters.rules())
    assert cited(CODE) == set(RULES)


def test_no_chapter_cites_a_rule_that_is_not_there():
    texts = {path.name: path.read_text(encoding="utf-8") for path in chapters.FOLDER.glob("*.md")}
    stated = set(re.findall(r"^\*\*([A-Z]+-\d+)\.\*\*", "\n".join(texts.values()), re.M))
    for name, text in texts.items():
        assert cited(text) <= stated, name


def test_each_error_code_is_named_by_a_rule():
    assert [code for code in Code if f"`{code}`" not in PROSE] == []


def test_the_rules_and_the_code_hash_under_the_same_purposes():
    in_code = re.findall(r'(?:hash_fields|derive|secret)\(\s*"([a-z ]+)"', CODE)
    in_prose = re.findall(r'(?:H|derive|secret)\("([a-z ]+)"[,)]', PROSE)
    assert set(in_code) == {*in_prose, "access", "transaction"}  # test_transport has those two.


def test_the_second_lane_example_is_right():
    key, index, element = re.search(r"key (\d+),.* element (\d+) is (\d+)", PROSE).groups()
    assert eq.expand(int(key).to_bytes(32, "big"), int(index) + 1)[-1] == int(element)


def test_the_keys_that_the_rule_lists_are_refused():
    listed = re.findall(r"0x([0-9a-f]{64})", RULES["ENVELOPE-4"])
    assert [eq.is_usable_key(bytes.fromhex(key)[::-1]) for key in listed] == [False, False]


def test_each_limit_is_stated():
    limits = [value for name, value in vars(constants).items() if name.startswith("MAX_")]
    stated = RULES["CONFIG-2"] + RULES["WIRE-5"]
    assert [limit for limit in limits if not re.search(rf"\b{limit:,}\b", stated)] == []


def test_the_table_of_settings_has_every_field_and_the_ranges_that_the_code_enforces():
    assert re.findall(r"^\| `(\w+)`", RULES["CONFIG-2"], re.M) == list(Config.model_fields)
    ranges = re.findall(r"^\| `(\w+)` \| (\d+) to ([\d,]+) \|", RULES["CONFIG-2"], re.M)
    assert len(ranges) == 6
    fields = Config.create(clients=3, parameters=1).model_dump()
    for name, _, highest in ranges:
        limit = int(highest.replace(",", ""))
        assert getattr(Config(**{**fields, name: limit}), name) == limit
        with pytest.raises(Refusal):
            Config(**{**fields, name: limit + 1})
