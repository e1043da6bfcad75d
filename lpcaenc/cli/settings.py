"""From what a user types to the values of settings."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

_PATHS = {
    *("data_dir", "cache_dir", "checkpoint", "resume", "folds.file", "hydra.run.dir", "hydra.sweep.dir"),
    *("dataset.path", "dataset.labels", "dataset.node_labels", "dataset.source.root"),
}
# What is added here goes to a class, or to Hydra, and they refuse what they do not know.
_OPEN_SECTIONS = ("dataset.source.", "encoding.", "extra.", "model.", "training.", "embedding.", "hydra.")


def as_overrides(arguments: Sequence[str]) -> list[str]:
    """Quote the values that Hydra's grammar would refuse or change, such as the paths ``données (1)`` and ``1.10``."""
    is_sweep = not {"-m", "--multirun"}.isdisjoint(arguments)
    return [_as_override(argument, is_sweep) for argument in arguments]


def _as_override(argument: str, is_sweep: bool) -> str:
    key, _, value = argument.partition("=")
    if argument.startswith("-") or value in ("", "null") or re.fullmatch(r"(['\"]).*\1", value):
        return argument
    if key.startswith("++") and not key[2:].startswith(_OPEN_SECTIONS):
        key = key[2:]  # so that Hydra refuses it if there is no such setting
    is_path = key.lstrip("+") in _PATHS
    if not is_path or (is_sweep and value.startswith("choice(")):
        try:
            if not value.isascii() or not re.fullmatch(r"[\w.,+-]*", value):  # Parsing is slow.
                OverridesParser.create().parse_override(f"{key}={value}")
            return f"{key}={value}"
        except HydraException:
            if value.startswith("[") and value.endswith("]"):
                return f"{key}=[{','.join(_quoted(one.strip()) for one in value[1:-1].split(','))}]"
    is_list = is_sweep and not key.startswith("hydra.") and not os.path.lexists(value)
    return f"{key}={','.join(map(_quoted, value.split(',') if is_list else [value]))}"


def _quoted(text: str) -> str:
    # ${ starts a reference to another setting, unless it is part of a name that exists.
    named = re.match(r".*\$\{[^/]*", text)
    if named and os.path.lexists(Path(named[0]).expanduser()):
        text = text.replace("${", r"\${")
    return QuotedString(text, Quote.single).with_quotes()


def refuse_unknown_settings() -> None:
    hydra: Any = OmegaConf.to_container(HydraConfig.get())
    for override in hydra["overrides"]["task"]:
        key = override.partition("=")[0].lstrip("+")
        if override.startswith("+") and not key.startswith(_OPEN_SECTIONS) and key not in hydra["runtime"]["choices"]:
            raise ValueError(f"there is no setting {key}; --help lists them")


def is_first_rank() -> bool:
    return "LOCAL_RANK" not in os.environ or os.environ.get("RANK", "0") == "0"


def read_flag(cfg: DictConfig, setting: str) -> bool:
    """Return a true-or-false setting. On the command line, "no" is a string, which would count as true."""
    if not isinstance(cfg[setting], bool):
        raise ValueError(f"{setting} must be true or false; got {cfg[setting]!r}")
    return cfg[setting]


def read_path(cfg: DictConfig, setting: str) -> Path:
    """Return a setting that names a file or folder, as an absolute path."""
    if (value := OmegaConf.select(cfg, setting)) is None:
        raise ValueError(f"{setting} must be a path; set it with {setting}=PATH")
    # A config file may give a folder named 2024 as a number, and a shell need not expand the ~ in KEY=~/folder.
    return literal_path(HydraConfig.get().runtime, "cwd") / Path(str(value)).expanduser()


def literal_path(section: Any, name: str) -> Path:
    """Return a path that Hydra has worked out, in which ``${`` is no reference."""
    values: Any = OmegaConf.to_container(section)
    return Path(values[name])


OmegaConf.register_new_resolver(
    "lpcaenc.output_dir", lambda _root_: str(literal_path(_root_.hydra.runtime, "output_dir")), replace=True
)
