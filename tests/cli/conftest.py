import logging

import pytest


@pytest.fixture(autouse=True)
def restore_logging():
    """Hydra points the root logger at the running test's streams and files, which close with the test."""
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    yield
    for handler in set(root.handlers) - set(handlers):
        handler.close()
    root.handlers[:] = handlers
    root.setLevel(level)
