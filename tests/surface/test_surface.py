from tests.surface.lines import pinned, surface


def test_every_released_name_signature_flag_and_code_is_still_there():
    assert sorted(pinned() - surface()) == []


def test_nothing_becomes_public_by_accident():
    assert sorted(surface() - pinned()) == [], "if this is meant, run `make generated`"
