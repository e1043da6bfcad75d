"""Downloads and raw files, with PyG's real download code running against a mocked server."""

import io
import urllib.error
import urllib.request
import zipfile

import pytest
import torch
from torch_geometric.datasets import TUDataset

from lpcaenc.datasets import load_dataset

RAW_FOLDERS = {
    "zinc": ("ZINC/raw", "val.index"),
    "peptides_func": ("LRGB/peptides-func/raw", "test.pt"),
    "cifar10": ("GNNBenchmark/CIFAR10/raw", "CIFAR10_v2.pt"),
    "mutag": ("TU/MUTAG/raw", "MUTAG_graph_labels.txt"),
}


def peptides_archive():
    edge_index = torch.tensor([[0, 1], [1, 0]])
    graph = (torch.zeros(2, 9).long(), torch.zeros(2, 3).long(), edge_index, torch.ones(1, 10))
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for split, count in [("train", 3), ("val", 2), ("test", 1)]:
            with files.open(f"peptidesfunc/{split}.pt", "w") as file:
                torch.save([graph] * count, file)
    return archive.getvalue()


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A list of the replies to the coming requests. Without one, the server cannot be reached."""
    replies = []

    def urlopen(url, **options):
        if not replies:
            raise urllib.error.URLError("no route")
        return io.BytesIO(replies.pop(0))

    monkeypatch.setattr(urllib.request, "urlopen", urlopen)
    # TUDataset goes through fsspec, which also takes a local folder.
    monkeypatch.setattr(TUDataset, "url", str(tmp_path / "absent"))
    return replies


def data_files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.mark.parametrize("name", RAW_FOLDERS)
def test_failed_download_says_what_to_put_where(name, server, tmp_path):
    folder, file = RAW_FOLDERS[name]
    with pytest.raises(FileNotFoundError, match="download failed") as caught:
        load_dataset(name, tmp_path)
    assert file in str(caught.value)
    assert str(tmp_path / folder) in str(caught.value)
    assert not data_files(tmp_path)


@pytest.mark.parametrize("name", RAW_FOLDERS)
def test_incomplete_raw_folder_is_left_alone(name, server, tmp_path):
    folder, file = RAW_FOLDERS[name]
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "train.pickle").write_text("mine")
    server.append(peptides_archive())
    with pytest.raises(FileNotFoundError, match=f"incomplete.*{file}"):
        load_dataset(name, tmp_path)
    assert data_files(tmp_path) == {tmp_path / folder / "train.pickle": b"mine"}
    assert len(server) == 1


def test_download_happens_once(server, tmp_path):
    server.append(peptides_archive())
    dataset = load_dataset("peptides_func", tmp_path)
    assert [split.tolist() for split in dataset.splits.values()] == [[0, 1, 2], [3, 4], [5]]
    assert (tmp_path / "LRGB/peptides-func/raw/val.pt").exists()
    assert len(load_dataset("peptides_func", tmp_path).graphs) == 6


def test_truncated_download_does_not_block_the_next(server, tmp_path):
    server.extend([peptides_archive()[:200], peptides_archive()])
    with pytest.raises(FileNotFoundError, match="BadZipFile"):
        load_dataset("peptides_func", tmp_path)
    assert len(load_dataset("peptides_func", tmp_path).graphs) == 6


def test_interrupted_processing_is_redone(server, tmp_path):
    server.append(peptides_archive())
    load_dataset("peptides_func", tmp_path)
    processed = tmp_path / "LRGB/peptides-func/processed"
    (processed / "test.pt").write_bytes(b"")
    (processed / "pre_filter.pt").unlink()
    assert len(load_dataset("peptides_func", tmp_path).graphs) == 6


def test_unknown_name_lists_the_known_ones(tmp_path):
    with pytest.raises(ValueError, match=r"'zink'.*nci5k, zinc"):
        load_dataset("zink", tmp_path)
