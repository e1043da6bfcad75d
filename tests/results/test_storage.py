import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given
from hypothesis import strategies as st

from lpcaenc import LPCA, RRWP, TSVD, DamagedResultError, LPCASim, NoEncoding, encode, load
from lpcaenc.results import storage
from tests.samples import collections, quick, tree

GRAPHS = [tree(6), tree(9), tree(4)]


def assert_same(found, expected):
    for name in ("nodes", "pairs", "edges", "factors"):
        np.testing.assert_array_equal(getattr(found.features, name), getattr(expected.features, name), strict=True)
    assert found.stats.equals(expected.stats)
    assert (found.metadata, found.backend, found.device) == (expected.metadata, expected.backend, expected.device)


def shard_of(folder):
    return next(folder.glob("*.safetensors"))


@pytest.mark.filterwarnings("ignore::lpcaenc.ConvergenceWarning")
@quick
@given(collections, st.sampled_from([TSVD(3), [LPCASim(2), RRWP(2)], NoEncoding()]), st.sampled_from([1, 3000, 2**26]))
def test_any_result_survives_saving(matrices, encoding, shard_bytes):
    result = encode(matrices, encoding)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(storage, "SHARD_BYTES", shard_bytes)
        result.save(folder)
        assert_same(load(folder), result)
        assert len(load(folder).attach(matrices)) == len(matrices)


def test_the_files_are_json_and_safetensors_and_say_what_they_hold(tmp_path):
    result = encode(GRAPHS, LPCASim(4, 0.2), seed=7)
    result.save(tmp_path)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors"]
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["metadata"]["seed"]) == (1, 7)
    assert manifest["metadata"]["encodings"][0]["settings"]["gamma"] == 0.2
    assert np.array_equal(safetensors.numpy.load_file(shard_of(tmp_path))["nodes"], result.nodes)
    with pytest.raises(ValueError, match="not the graphs"):
        load(tmp_path).attach([tree(6, seed=1), *GRAPHS[1:]])


def test_a_result_stored_in_format_1_still_opens():
    result = load(Path(__file__).parent / "stored" / "format_1")
    graphs = [np.array([[0, 1], [1, 0]]), np.array([[0, 1, 1], [0, 0, 1], [0, 0, 0]])]
    left, right = result.factors(1)
    assert np.array_equal(left @ right.T > 0, graphs[1])
    assert result.pairs(1)[0, :, 1].tolist() == [0, 0.5, 0.5]
    assert result.stats["num_nodes"].tolist() == [2, 3]
    assert result.attach(graphs)[1].pe.shape == (3, 6)


def test_a_result_of_version_0_2_opens_whole_and_can_be_sliced():
    result, graphs = load(Path(__file__).parent / "stored" / "version_0_2"), [nx.path_graph(4), nx.cycle_graph(3)]
    assert result[1][0].tolist() == pytest.approx([-0.6898645, 0.152748, 0.6911803, -0.1517392, 1, 0])
    assert result.stats["objective"].tolist() == pytest.approx([4.431691, 3.738141])
    assert result[1:].attach(graphs[1:], pairs=True)[0].pe_pair[:3, 1].tolist() == [0, 0.5, 0.5]


def test_saving_again_replaces_the_result_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    encode(GRAPHS, LPCA()).save(tmp_path)
    encode(GRAPHS, TSVD(2)).save(tmp_path)
    assert load(tmp_path).width == 4
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors", ".txt"]


def test_a_foreign_manifest_is_not_overwritten(tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "my web app"}')
    with pytest.raises(FileExistsError, match="does not describe lpcaenc encodings"):
        encode(GRAPHS, LPCA()).save(tmp_path)
    assert "web app" in (tmp_path / "manifest.json").read_text()


@pytest.mark.parametrize("writes_before_failure", [0, 1])
def test_a_failed_write_leaves_the_old_result_whole(tmp_path, monkeypatch, writes_before_failure):
    old = encode(GRAPHS, LPCA())
    old.save(tmp_path)
    successes = iter(range(writes_before_failure))

    def fsync(descriptor):
        if next(successes, None) is None:
            raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        encode(GRAPHS, TSVD()).save(tmp_path)
    assert_same(load(tmp_path), old)
    assert not list(tmp_path.glob("*.partial"))


def edit_manifest(folder, old, new):
    (folder / "manifest.json").write_text((folder / "manifest.json").read_text().replace(old, new))


DAMAGES = {
    "changed since": lambda folder: shard_of(folder).write_bytes(shard_of(folder).read_bytes()[:-1] + b"\7"),
    "lacks its shard": lambda folder: shard_of(folder).unlink(),
    "not valid JSON": lambda folder: edit_manifest(folder, "}", ""),
    "manifest.json has changed": lambda folder: edit_manifest(folder, '"k": 8', '"k": 9'),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_is_an_error_in_load_and_mended_in_the_cache(tmp_path, damage):
    expected = encode(GRAPHS, LPCA())
    encode(GRAPHS, LPCA(), cache_dir=tmp_path)
    entry = next(path for path in tmp_path.iterdir() if path.is_dir())
    DAMAGES[damage](entry)
    with pytest.raises(DamagedResultError, match=damage):
        load(entry)
    with pytest.warns(RuntimeWarning, match="damaged cache entry"):
        assert_same(encode(GRAPHS, LPCA(), cache_dir=tmp_path), expected)
    assert_same(load(entry), expected)


def test_a_newer_or_absent_result_is_explained(tmp_path):
    with pytest.raises(FileNotFoundError, match="not a stored result"):
        load(tmp_path)
    encode(GRAPHS, LPCA()).save(tmp_path)
    edit_manifest(tmp_path, '"format_version": 1', '"format_version": 2')
    with pytest.raises(ValueError, match=r"format version 2.*upgrade"):
        load(tmp_path)


def test_the_cache_serves_only_the_same_graphs_settings_seed_and_version(tmp_path, monkeypatch):
    def is_hit(graphs=GRAPHS, encoding=LPCASim(4, 1.0), **options):  # noqa: B008
        return encode(graphs, encoding, cache_dir=tmp_path, **options).from_cache

    assert [is_hit(), is_hit(), is_hit(encoding=LPCASim(4, 1))] == [False, True, True]
    assert not is_hit(seed=1)
    assert not is_hit(encoding=LPCASim(4, 0.9))
    assert not is_hit(graphs=[tree(6, seed=1), *GRAPHS[1:]])
    assert not is_hit(graphs=GRAPHS[::-1])
    monkeypatch.setattr(LPCASim, "version", LPCASim.version + 1)
    assert not is_hit()


def test_jobs_that_race_for_an_entry_compute_it_once(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: encode(GRAPHS, LPCA(), cache_dir=tmp_path), range(4)))
    assert sorted(result.from_cache for result in results) == [False, True, True, True]


def test_nothing_is_cached_unless_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert not any(encode(GRAPHS, TSVD(), device="cpu").from_cache for _ in range(2))
    assert not list(tmp_path.iterdir())


def test_the_npz_export_has_an_array_per_graph(tmp_path):
    result = encode(GRAPHS, LPCASim())
    result.export_npz(tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as archive:
        assert list(archive) == ["idx_0", "idx_1", "idx_2"]
        assert torch.equal(torch.from_numpy(archive["idx_1"]), result[1])
