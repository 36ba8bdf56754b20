import pytest

from tests.impl.service.serving import serving


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """An open service. Each test gives its task a name of its own."""
    with serving(tmp_path_factory.mktemp("service")) as url:
        yield url
