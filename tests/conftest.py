import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

UNPACK_SCRIPT = Path(__file__).resolve().parents[2] / "shared" / "data" / "unpack.py"


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """Fail any test that looks up a host or opens an internet connection."""
    connect = socket.socket.connect

    # pytest.fail raises a BaseException, which the code under test cannot mistake for a failed download.
    def refuse(*args, **kwargs):
        pytest.fail("A test tried to use the network.")

    def connect_locally(self, address):
        return connect(self, address) if self.family == socket.AF_UNIX else refuse()

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", connect_locally)


@pytest.fixture(autouse=True)
def same_threads():
    """Where a test fakes the number of threads, encoding sets it. That would change the rounding of later tests."""
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def unpack_real_data(tmp_path_factory):
    """A function that unpacks the named sets (zinc, peptides, cifar10, tu) once and returns the data directory."""
    if not UNPACK_SCRIPT.exists():
        pytest.skip("The real datasets are not available.")
    root = tmp_path_factory.mktemp("real_data")
    unpacked = set()

    def unpack(*names):
        if missing := set(names) - unpacked:
            subprocess.run([sys.executable, UNPACK_SCRIPT, root, *missing], check=True)
            unpacked.update(missing)
        return root

    return unpack


@pytest.fixture(scope="session")
def real_data_dir(unpack_real_data):
    """A data directory with all the real datasets."""
    return unpack_real_data("zinc", "peptides", "cifar10", "tu")


@pytest.fixture(scope="session")
def nci5k_dir(tmp_path_factory):
    """A data directory for the built-in dataset, so that it is built once."""
    return tmp_path_factory.mktemp("nci5k")
