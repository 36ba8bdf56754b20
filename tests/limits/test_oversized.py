import re

import pytest

from tests.limits.oversized import INPUTS, write_files


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("oversized")
    write_files(path)
    return path


@pytest.mark.parametrize("name", INPUTS)
def test_input_past_a_limit_is_refused_in_one_line_within_two_gigabytes(name, folder):
    (answer,) = INPUTS[name].run(folder)[0].splitlines()
    assert re.search(INPUTS[name].refusal, answer)
    assert not (folder / "runs").exists()
