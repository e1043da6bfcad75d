"""Finding the jobs under a folder, and what tells them apart."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

# These say where and how a job ran, not what it computed.
_INCIDENTAL = ("data_dir", "cache_dir", "progress", "resume", "tensorboard", "parallel")
_QUOTED = re.compile(r"""(['"])((?:\\.|(?!\1).)*)\1""")


@dataclass
class Job:
    """One run of a command.

    Attributes:
        overrides: The settings that were given on the command line or by a sweep.
        metrics: ``None`` unless the job finished.
        settings: The overrides that differ between the jobs of its command.
    """

    folder: Path
    name: str
    command: str
    overrides: dict[str, Any]
    metrics: dict[str, Any] | None
    settings: dict[str, Any] = field(default_factory=dict)

    def label(self, *without: str) -> str:
        shown = {key: value for key, value in self.settings.items() if key not in without}
        return " ".join(f"{key.removeprefix('encoding.')}={value}" for key, value in shown.items())

    def table(self, name: str, **options: Any) -> pd.DataFrame | None:
        return pd.read_csv(self.folder / name, **options) if (self.folder / name).exists() else None

    def why_unfinished(self) -> str:
        log = self.folder / f"{self.command}.log"
        errors = re.findall(r"error: (.*)", log.read_text(errors="replace")) if log.exists() else []
        return f"failed: {errors[-1]}" if errors else "still running, or interrupted"


def find_jobs(root: Path) -> list[Job]:
    jobs = [_read_job(path.parents[1], root) for path in root.rglob(".hydra/hydra.yaml")]
    if not jobs:
        raise FileNotFoundError(f"there is no run under {root}; a run's folder holds a .hydra folder")
    jobs.sort(key=lambda job: [part.zfill(12) for part in Path(job.name).parts])
    for job in jobs:
        peers = [other for other in jobs if other.command == job.command]
        keys = dict.fromkeys(key for peer in peers for key in peer.overrides)
        varied = [key for key in keys if any(peer.overrides.get(key) != job.overrides.get(key) for peer in peers)]
        job.settings = {key: job.overrides.get(key, "default") for key in varied}
    return jobs


def grouped(jobs: Sequence[Job], key: Callable[[Job], str]) -> dict[str, list[Job]]:
    groups = defaultdict(list)
    for job in jobs:
        groups[key(job)].append(job)
    return groups


def summary(jobs: Sequence[Job]) -> pd.DataFrame:
    """Return a row for each job, with the settings that vary and the plain values of its ``metrics.json``."""
    rows = []
    for job in jobs:
        scalars = {key: value for key, value in (job.metrics or {}).items() if not isinstance(value, dict | list)}
        rows.append(
            {"job": job.name} | job.settings | {key: value for key, value in scalars.items() if key not in job.settings}
        )
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def _read_job(folder: Path, root: Path) -> Job:
    hydra = yaml.load((folder / ".hydra" / "hydra.yaml").read_text("utf-8"), yaml.BaseLoader)["hydra"]
    pairs = (override.lstrip("+").partition("=") for override in hydra["overrides"]["task"])
    overrides = {key: _number_or_text(value) for key, _, value in pairs if key not in _INCIDENTAL}
    metrics = json.loads(path.read_text()) if (path := folder / "metrics.json").exists() else None
    return Job(folder, str(folder.relative_to(root)), hydra["job"]["config_name"], overrides, metrics)


def _number_or_text(text: str) -> object:
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?\d*\.?\d+(e-?\d+)?", text) else _QUOTED.sub(_unquoted, text)


def _unquoted(found: re.Match[str]) -> str:
    """Hydra escapes a quotation mark, and doubles the backslashes before one."""
    quote, text = found.groups()
    text = re.sub(rf"(\\+)({quote}|$)", lambda run: run[1][: len(run[1]) // 2] + run[2], text)
    return text.replace(r"\${", "${")
