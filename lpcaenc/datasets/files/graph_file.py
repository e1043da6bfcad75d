"""The graphs of a user's file, with where each came from."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd
import safetensors.torch
import torch
import xxhash
from torch_geometric.data import InMemoryDataset

from lpcaenc.core.files import replacing
from lpcaenc.datasets.storage import FlatStorage


class GraphFile(InMemoryDataset):
    """A PyG dataset in the order of the input. A selection of it still has the tables of the whole.

    Attributes:
        origins: A row for each graph: its ``file`` and ``line``, and any other columns of the input, as text.
        node_names: For each graph, its nodes' names in order, or ``None`` where the format has none.
        skipped: The ``file``, ``line`` and ``reason`` of whatever ``skip_invalid`` left out.
        are_molecules: If so, ``x`` and ``edge_attr`` hold the codes of PyG's ``from_rdmol``, atoms in RDKit's order.
        smiles_column: The column of ``origins`` that holds the molecules.
        codes: Under ``x`` and ``edge_attr``, what each column holds, where they were made from named attributes.
    """

    def __init__(self, storage: FlatStorage, notes: dict[str, Any]) -> None:
        super().__init__()
        storage.fill(self)
        self._notes = notes
        self.origins = pd.DataFrame(notes["origins"])
        self.node_names: list[list[str] | None] = notes["node_names"]
        self.skipped = pd.DataFrame(notes["skipped"], columns=["file", "line", "reason"])
        self.smiles_column: str | None = notes["smiles_column"]
        self.are_molecules = self.smiles_column is not None
        self.format: str = notes["format"]
        self.codes: dict[str, Any] = notes["codes"]

    def on_its_own(self, skipped: Sequence[tuple[str, int, str]] = ()) -> Self:
        """Return a selection with tables that hold just its graphs, and with more ``skipped`` records."""
        if (positions := list(self.indices())) == list(range(len(self.origins))):
            return self
        notes = self._notes | {
            "origins": {name: [column[one] for one in positions] for name, column in self._notes["origins"].items()},
            "node_names": [self.node_names[one] for one in positions],
            "skipped": [*self._notes["skipped"], *skipped],
        }
        return type(self)(FlatStorage.of(self).select(torch.tensor(positions, dtype=torch.long)), notes)

    def store(self, folder: Path) -> None:
        """Write a file that is named after its content, so that damage shows."""
        storage = FlatStorage.of(self)
        tensors = {
            f"{kind}.{key}": value.contiguous().clone()
            for kind, group in vars(storage).items()
            for key, value in group.items()
        }
        tensors["notes"] = torch.frombuffer(bytearray(json.dumps(self._notes).encode()), dtype=torch.uint8)
        content = safetensors.torch.save(tensors)
        with replacing(folder / f"{xxhash.xxh3_128_hexdigest(content)}.safetensors") as file:
            file.write(content)

    @classmethod
    def restore(cls, content: bytes) -> Self:
        tensors = safetensors.torch.load(content)
        notes, storage = json.loads(tensors.pop("notes").numpy().tobytes()), FlatStorage({}, {})
        for name, tensor in tensors.items():
            kind, _, key = name.partition(".")
            getattr(storage, kind)[key] = tensor
        return cls(storage, notes)
