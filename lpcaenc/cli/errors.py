"""Turns bad settings and missing files into one message and a non-zero exit status."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from hydra.errors import HydraException, InstantiationException
from hydra.types import RunMode
from omegaconf.errors import OmegaConfBaseException

logger = logging.getLogger(__name__)

INPUT_ERRORS = (MemoryError, ValueError, TypeError, OSError, HydraException, OmegaConfBaseException)
# Hydra's own switch for tracebacks.
FULL_ERROR = "HYDRA_FULL_ERROR"
INTERRUPTED = 130


class JobFailedError(Exception):
    """A job of a sweep has failed and has already said why. Hydra goes on to the next."""


class RunFailed(BaseException):
    """A lone job has failed and has already said why. Hydra would add a message of its own to an ``Exception``."""


@contextmanager
def report_launch_errors() -> Iterator[None]:
    """Surround a call to Hydra, so that an input error outside the jobs ends the process with its message."""
    wants_traceback = os.environ.get(FULL_ERROR) == "1"
    try:
        # With the switch on, Hydra passes errors to us and does not print their tracebacks.
        with env_override({FULL_ERROR: "1"}):
            yield
    except (JobFailedError, RunFailed, KeyboardInterrupt, *INPUT_ERRORS) as error:
        if wants_traceback:
            raise
        if isinstance(error, KeyboardInterrupt):
            sys.exit(INTERRUPTED)
        if not isinstance(error, JobFailedError | RunFailed):
            print(f"error: {_describe(error)}", file=sys.stderr)
        sys.exit(1)


@contextmanager
def report_job_errors() -> Iterator[None]:
    """Surround one job. Hydra would show only a sweep's first error, and only after its last job."""
    try:
        yield
    except Exception as error:
        message = _describe(error)
        logger.error("error: %s", message, exc_info=not isinstance(error, INPUT_ERRORS))
        failure = JobFailedError if HydraConfig.get().mode == RunMode.MULTIRUN else RunFailed
        raise failure(message) from error


def _describe(error: BaseException) -> str:
    while isinstance(error, InstantiationException) and error.__cause__ is not None:
        error = error.__cause__
    # What follows these headings is the state of Hydra and OmegaConf, of no help with a mistyped setting.
    message = str(error).partition("Config search path:")[0].partition("    object_type=")[0].strip()
    if re.search(r"Could not find 'hydra/launcher/(joblib|submitit)", message):
        return "parallel sweeps need an extra: pip install 'lpcaenc[parallel]'"
    # Following Hydra's advice would add a setting that nothing reads.
    return re.sub(r"\s*To append to your config use .*", " There is no such setting; --help lists them.", message)
