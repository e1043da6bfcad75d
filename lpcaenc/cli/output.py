"""The folder of the running job, and everything that is written to it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from typing import TYPE_CHECKING, Any

import yaml
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from lpcaenc.cli.settings import is_first_rank, literal_path, read_path
from lpcaenc.core.files import replacing
from lpcaenc.core.ownership import OwnedFolder

if TYPE_CHECKING:
    import pandas as pd

ENCODINGS = "encodings/manifest.json"
_ORIGINS = ("graphs.csv", "nodes.csv", "skipped.csv")
_SETTINGS = (".hydra/config.yaml", ".hydra/hydra.yaml", ".hydra/overrides.yaml")
_INPUTS = ("dataset.path", "dataset.labels", "dataset.node_labels", "folds.file")


class Output(OwnedFolder):
    def __init__(self, cfg: DictConfig) -> None:
        hydra = HydraConfig.get()
        super().__init__(literal_path(hydra.runtime, "output_dir"), str(hydra.job.config_name))
        self._cfg = cfg
        self._inputs = [read_path(cfg, name) for name in _INPUTS if OmegaConf.select(cfg, name) is not None]

    @contextmanager
    def opened(self, names: Iterable[str]) -> Iterator[None]:
        """Claim the folder for a job that may write ``names``, and mark it as unfinished.

        The files beside a checkpoint belong to it until the job proves to be the same run.
        """
        if not is_first_rank():
            yield
            return
        holds_a_model = self.command == "train" and (self.path / "checkpoint.safetensors").exists()
        names = [*names, *_SETTINGS, "metrics.json", *(_ORIGINS if self._cfg.dataset.name == "file" else ())]
        with self.claimed(names, self._inputs, adopted=names if holds_a_model else ()):
            if not holds_a_model:
                self.remove("metrics.json")
                self._write_settings()
            yield

    def write_tables(self, tables: Mapping[str, "pd.DataFrame"]) -> None:
        from lpcaenc.analysis import write_csv  # It loads pandas, which a job without tables can do without.

        for name, table in tables.items():
            with self.writing(name) as path:
                write_csv(table, path)

    def write_yaml(self, name: str, values: Any) -> None:
        self._write_text(name, yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True))

    def finish(self, metrics: Mapping[str, object]) -> None:
        """Write ``metrics.json``. It appears whole or not at all, so its presence marks a finished job."""
        if not self._written.issuperset(_SETTINGS):
            self._write_settings()
        self.remove_stale(self._inputs)
        self._write_text("metrics.json", f"{json.dumps(metrics, indent=2)}\n")

    def _write_settings(self) -> None:
        # Hydra would write these before the job can look at the folder.
        hydra: Any = OmegaConf.to_container(HydraConfig.get())
        contents = [OmegaConf.to_container(self._cfg), {"hydra": hydra}, hydra["overrides"]["task"]]
        for name, values in zip(_SETTINGS, contents, strict=True):
            self.write_yaml(name, values)

    def _write_text(self, name: str, text: str) -> None:
        with self.writing(name) as path, replacing(path) as file:
            file.write(text.encode())


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_multi_representer(Enum, lambda dumper, value: dumper.represent_str(value.name))
