"""Picks the command and hands the remaining arguments to Hydra."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from unittest.mock import patch

import hydra
from omegaconf import DictConfig

from lpcaenc.cli.errors import report_job_errors, report_launch_errors

# Each command has a config of its name in conf/ and a module of its name here, with a function run(cfg).
COMMANDS = {
    "encode": "encode every graph of a dataset and save the result",
    "train": "train a model on a dataset and an encoding",
}


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command line on ``argv``, by default the arguments of the process."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    command = _parser().parse_args(arguments[:1] or ["--help"]).command

    def job(cfg: DictConfig) -> object:
        # Importing PyG triggers this, and a user can do nothing about it.
        warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
        with report_job_errors():
            # Imported late: the commands load torch, and --help should answer at once.
            return import_module(f"lpcaenc.cli.{command}").run(cfg)

    # Hydra takes its arguments from sys.argv only.
    with patch.object(sys, "argv", [sys.argv[0], *arguments[1:]]), report_launch_errors():
        hydra.main("pkg://lpcaenc.conf", command, version_base="1.3")(job)()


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
    return parser
