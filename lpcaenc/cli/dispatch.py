"""Picks the command and hands the remaining arguments to Hydra."""

import argparse
import atexit
import gc
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.metadata import version
from types import ModuleType
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from lpcaenc.cli.errors import report_job_errors, report_launch_errors
from lpcaenc.cli.interrupts import exit_soon_after_interrupt
from lpcaenc.cli.output import Output
from lpcaenc.cli.settings import as_overrides, is_first_rank, refuse_unknown_settings

# Each command has a config of its name in conf/ and a module of its name here, with the OUTPUTS that run writes.
COMMANDS = {
    "encode": "encode every graph of a dataset and save the result",
    "analyze": "measure an encoding's error and its similarity curve",
    "rank": "find the lowest rank at which each graph is exact",
    "benchmark": "measure the rate and the quality of each back end beside SciPy",
    "train": "train a model on a dataset and an encoding",
    "predict": "apply a trained model to a file of graphs",
    "attention": "draw a trained model's attention on one graph",
}
# The other ranks of torchrun leave no folder and no log.
_NO_OUTPUT = [
    "hydra.run.dir=.",
    "hydra.job_logging.root.handlers=[console]",
    "~hydra.job_logging.handlers.file",
]


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command line on ``argv``, by default the arguments of the process."""
    if argv is None:
        exit_soon_after_interrupt()
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments[:1] == ["report"]:
        options = _parser().parse_args(arguments)
        with report_launch_errors():
            _set_up_warnings()
            print(import_module("lpcaenc.reports").write_report(options.directory, options.out))
        return
    command = _parser().parse_args(arguments[:1] or ["--help"]).command
    settings = [*as_overrides(arguments[1:]), *([] if is_first_rank() else _NO_OUTPUT)]
    # Python 3.14 refuses a help text of Hydra's that is not a string.
    unchecked_help = patch.object(argparse.ArgumentParser, "_check_help", lambda *_: None, create=True)
    # Hydra takes its arguments from sys.argv only.
    with patch.object(sys, "argv", [sys.argv[0], *settings]), unchecked_help, report_launch_errors():
        hydra.main("pkg://lpcaenc.conf", command, version_base="1.3")(lambda cfg: _job(command, cfg))()


def _job(command: str, cfg: DictConfig) -> object:
    with warnings.catch_warnings(), report_job_errors():
        _set_up_warnings()
        refuse_unknown_settings()
        module = _import_command(command)
        if threads := HydraConfig.get().launcher.get("cpus_per_task"):
            import_module("torch").set_num_threads(threads)
        output = Output(cfg)
        with output.opened(module.OUTPUTS):
            return module.run(cfg, output)


@cache
def _import_command(command: str) -> ModuleType:
    """Import a command late, since it loads torch and --help should answer at once."""
    # The libraries' objects live to the end, and searching them for garbage again and again takes a second.
    gc.disable()
    try:
        return import_module(f"lpcaenc.cli.{command}")
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(_unfreeze_for_triton)


def _unfreeze_for_triton() -> None:
    """It would report its objects as leaked. Without it, the exit is spared a last search for garbage."""
    if "triton" in sys.modules:
        gc.unfreeze()


def _set_up_warnings() -> None:
    # Importing PyG triggers this, and a user can do nothing about it.
    warnings.filterwarnings("ignore", "`torch.jit.script` is")
    warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)  # type: ignore[assignment]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lpcaenc",
        description="Encode whole graph datasets with logistic PCA, and train graph transformers on them.",
        epilog="Settings follow the command as KEY=VALUE. 'lpcaenc COMMAND --help' lists them.",
    )
    parser.add_argument("--version", action="version", version=f"lpcaenc {version('lpcaenc')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    report = commands.add_parser("report", help="write an HTML page about a run or a sweep")
    report.add_argument("directory", help="the folder of a run or a sweep, or one that holds several")
    report.add_argument("--out", help="the folder to write to; default: DIRECTORY/report")
    return parser
