import subprocess
import sys

import networkx as nx
import numba
import pytest
import torch

from lpcaenc import GCKN, LPCA, RWSE, TSVD, Diffusion, LPCAFlow, LPCAInv, LPCASim, encode, encoding_similarity
from lpcaenc.core import memory
from lpcaenc.core.simd.caching import kernel
from tests.samples import as_data, tree


@pytest.mark.parametrize(
    ("membership", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job/step", "memory/job/memory.limit_in_bytes")],
)
def test_a_control_groups_limit_counts(membership, file, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(f"3:cpu:/\n{membership}\n")
    (tmp_path / file).parent.joinpath("step").mkdir(parents=True)
    (tmp_path / file).parent.joinpath("step", "memory.max").write_text("max\n")
    (tmp_path / file).write_text("100000000\n")
    monkeypatch.setattr(memory, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    with pytest.raises(ValueError, match="container"):
        memory.check_memory(10**8, "this")


def test_slurms_limit_counts_and_so_does_working_memory(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "2000")
    with pytest.raises(ValueError, match=r"a graph of 10,000 nodes needs .* Slurm"):
        encode([nx.path_graph(10_000)], LPCAFlow(all_pairs=False), device="cpu")


@pytest.mark.parametrize(
    "encoding", [LPCA(), LPCASim(), LPCAInv(), LPCAFlow(), TSVD(), RWSE(), Diffusion(), GCKN(2, 3)]
)
def test_torchs_global_settings_change_nothing(encoding):
    graphs = [as_data(tree(12))]

    def compute():
        fitted = encoding.fit(graphs) if encoding.needs_fit else encoding
        result = encode(graphs, fitted, backend="torch")
        return result.nodes, result.features.pairs, encoding_similarity(graphs, result).curve.to_numpy()

    expected = compute()
    torch.set_default_dtype(torch.float64)
    torch.set_float32_matmul_precision("medium")
    try:
        found = compute()
        assert (torch.get_default_dtype(), torch.get_float32_matmul_precision()) == (torch.float64, "medium")
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_float32_matmul_precision("highest")
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_a_kernel_works_with_nowhere_to_cache_it(monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)
    assert kernel(lambda x: x + 1)(2) == 3


def test_editing_a_file_that_a_kernel_imports_compiles_it_again(tmp_path):
    (tmp_path / "mine").mkdir()
    source = "from numba import njit\nfrom lpcaenc.core.simd.caching import kernel\nfrom .constants import VALUE\n"
    (tmp_path / "mine" / "fast.py").write_text(f"{source}@kernel\ndef value():\n    return VALUE\n")
    code = "from mine.fast import value; print(value(), sum(value.stats.cache_hits.values()))"
    printed = []
    for value in (1, 1, 22):
        (tmp_path / "mine" / "constants.py").write_text(f"VALUE = {value}\n")
        printed += subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert printed == ["1", "0", "1", "1", "22", "0"]
