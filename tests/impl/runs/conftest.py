from tests.impl.learning.conftest import in_scratch_folder  # noqa: F401
