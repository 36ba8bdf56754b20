"""The real network that tests share. Import `network` into a module to use it."""

import os
from contextlib import ExitStack

import pytest

from dppfl.errors import InputError, require_extra

_SHARED = pytest.StashKey()


def require_fabric():
    try:
        require_extra("fabric")
        from dppfl.ledgers.fabric.local.binaries import find_binaries

        find_binaries()
    except InputError as error:
        reason = str(error)
    else:
        return
    if os.environ.get("DPPFL_REQUIRE_FABRIC") == "1":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def network(request, tmp_path_factory):
    require_fabric()
    from dppfl.ledgers.fabric import LocalNetwork

    # Each module that imports a fixture gets its own copy of it, so the stash does the sharing.
    stash = request.config.stash
    if _SHARED not in stash:
        stack = ExitStack()
        request.config.add_cleanup(stack.close)
        stash[_SHARED] = stack.enter_context(LocalNetwork(tmp_path_factory.mktemp("network")))
    return stash[_SHARED]
