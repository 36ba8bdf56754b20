"""The adapter's side of the protocol, and implementations in the suite's own process."""

import io
import json

import pytest

from dppfl_conformance import InputError, check, vectors
from dppfl_reference.adapter import adapter
from dppfl_spec import operations as ops
from dppfl_spec.operations.lines import MAX_LINE_BYTES
from tests.conformance.commands import ROOT

HELLO = b'{"id": 2, "op": "hello"}\r\n'


def responses(lines, implementation=adapter):
    written = io.BytesIO()
    ops.serve(implementation, io.BytesIO(lines), written)
    return list(map(json.loads, written.getvalue().splitlines()))


def request(op, **input):
    return json.dumps({"id": 1, "op": op, "input": input}).encode()


def test_the_chapters_example_lines_are_what_the_reference_answers():
    chapter = (ROOT / "spec/adapter.md").read_bytes().splitlines(keepends=True)
    lines = [line for line in chapter if line.startswith(b'    {"id"')]
    assert responses(b"\n".join(lines[::2])) == list(map(json.loads, lines[1::2])) != []


@pytest.mark.parametrize("operation", ops.OPERATIONS.values(), ids=ops.OPERATIONS)
def test_the_chapter_names_each_operations_fields_and_refusals(operation):
    chapter = (ROOT / "spec/adapter.md").read_text(encoding="utf-8")
    if operation.level is ops.Level.ROLES:
        text = chapter.partition("## `client` and `member`")[2]
    else:
        text = next(row for row in chapter.splitlines() if row.startswith(f"| `{operation.name}` "))
    errors = {case.error for case in vectors(operation.name) if case.error}
    names = [*operation.input.model_fields, *operation.output.model_fields, *errors]
    assert [name for name in names if f"`{name}`" not in text] == []


@pytest.mark.parametrize(
    ("line", "detail"),
    [
        (b"\xff", "expected value"),
        (b"[]", "not a JSON object"),
        (b'{"id": 1, "op": "hash", "input": ' + b'{"a":' * 40 + b"1" + b"}" * 41, "deeper than 32"),
        (b"x" * (MAX_LINE_BYTES + 99), "longer than 16 MiB"),
        (request("nothing"), "'nothing' is not offered"),
        (request("expand", key="00" * 32, lenght=1), "lenght"),
        (request("expand", key="00" * 32, length=2**40), "less than or equal to 1048576"),
        (request("aggregate", uploads=["00000000"], sum_of_masks=""), "differ in length"),
        (request("encode", values="00", fraction_bits=1, bound=1), "8 bytes each"),
        (request("serialize", kind="Hello", fields={}), "no message is called 'Hello'"),
    ],
    ids=range(10),
)
def test_a_bad_request_is_named_and_the_next_line_is_served(line, detail):
    refusal, hello = responses(line + b"\n" + HELLO)
    assert refusal["error"] == "BAD_REQUEST"
    assert detail in refusal["detail"]
    assert hello["output"]["name"] == "dppfl reference"


def test_a_handler_that_raises_costs_one_request():
    broken = ops.Adapter("broken")
    broken.offers(ops.CHUNK_DIGEST)(lambda given: 1 / 0)
    error, hello = responses(request("chunk_digest", payload="") + b"\n" + HELLO, broken)
    assert (error["error"], hello["id"]) == ("INTERNAL_ERROR", 2)


class Answering:
    def __init__(self, answer):
        self.call = lambda op, input: answer(input)


@pytest.mark.parametrize(
    "answer",
    [lambda input: None, lambda input: {"messages": b""}, lambda input: input.clear() or 1 / 0],
)
def test_code_in_this_process_that_misbehaves_fails_its_case_and_spoils_no_other(answer):
    case = vectors("client")[0]
    assert check(Answering(answer), case).actual.startswith("exception")
    assert check(adapter, case) is None


def test_asking_for_the_vectors_of_a_misspelt_operation_names_the_right_one():
    with pytest.raises(InputError, match="did you mean 'expand'"):
        vectors("expnad")
