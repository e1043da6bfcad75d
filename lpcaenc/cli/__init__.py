"""The ``lpcaenc`` command: the only code that knows about Hydra."""

from lpcaenc.cli.dispatch import main

__all__ = ["main"]
