"""Opening PyG's dataset classes without putting a user's files at risk."""

import ctypes
import platform
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from torch_geometric.data import InMemoryDataset

from lpcaenc.datasets.storage import FlatStorage


@dataclass(frozen=True)
class Source:
    """A PyG dataset class and the files it keeps under the data directory.

    Attributes:
        open: The class with its own arguments bound. It still takes the root, ``force_reload`` and any ``split``.
        root: PyG's root, relative to the data directory.
        raw_files: The files it needs in ``raw``. With none, there is nothing to download.
        origin: Where a user gets those files by hand.
        raw: The folder of raw files, relative to ``root``.
        processed: The folder of processed files, relative to ``root``.
    """

    open: Callable[..., InMemoryDataset]
    root: str
    raw_files: Sequence[str] = ()
    origin: str = ""
    raw: str = "raw"
    processed: str = "processed"

    def load(self, data_dir: Path, **split: str) -> FlatStorage:
        """Return the graphs, after downloading and processing them if that has not happened yet."""
        root = data_dir / self.root
        # A prepared dataset takes no lock, so the data directory may be read-only.
        if self._missing_files(root) or not self._is_processed(root):
            root.mkdir(parents=True, exist_ok=True)
            with FileLock(root / ".lock"):
                if self._missing_files(root):
                    self._download(root)
                if not self._is_processed(root):
                    self.open(str(root), force_reload=True)
            _return_freed_memory()
        return FlatStorage.of(self.open(str(root), **split))

    def _missing_files(self, root: Path) -> list[str]:
        return [name for name in self.raw_files if not (root / self.raw / name).exists()]

    def _is_processed(self, root: Path) -> bool:
        # PyG writes this file last. It would itself accept the truncated files of an interrupted run.
        return (root / self.processed / "pre_filter.pt").exists()

    def _download(self, root: Path) -> None:
        raw = root / self.raw
        advice = f"Put {', '.join(self._missing_files(root))} into {raw} (from {self.origin})"
        # PyG would delete these files, and filling the gaps could mix two versions of a dataset.
        if any(raw.glob("[!.]*")):
            raise FileNotFoundError(f"{raw} is incomplete. {advice}, or move that folder away to download it afresh.")
        # A failed download must leave nothing behind that a later run would take for data.
        with TemporaryDirectory(dir=root, prefix=".download-") as staging:
            try:
                self.open(staging)
            except Exception as error:  # urllib, aiohttp, fsspec and zipfile have no narrower base class in common.
                raise FileNotFoundError(
                    f"The download failed ({type(error).__name__}: {error}). {advice}, or use another data_dir."
                ) from error
            for folder in (self.processed, self.raw):
                shutil.copytree(Path(staging, folder), root / folder, copy_function=shutil.move, dirs_exist_ok=True)


def _return_freed_memory() -> None:
    # Processing frees many small tensors, whose pages glibc would keep: 330 MB after Peptides-func.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
