"""Which package may import which, and what stays unloaded until it is needed."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Each imports only from those before it.
LAYERS = ["core", "graphs", "factorize", "encodings", "results", "api", "transform"]
LAYERS += ["datasets", "analysis", "models", "training", "reports", "cli"]
OPTIONAL = ["hydra", "omegaconf", "rdkit", "triton", "lightning_fabric", "matplotlib"]


def imported_names(path):
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def run_python(code, cwd):
    return subprocess.run([sys.executable, "-c", code], cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize(
    "package", sorted(path.stem for path in ROOT.glob("lpcaenc/[a-z]*") if path.suffix != ".typed")
)
def test_imports_run_one_way(package):
    allowed = LAYERS[: LAYERS.index(package) + 1]
    for path in [*ROOT.glob(f"lpcaenc/{package}/**/*.py"), *ROOT.glob(f"lpcaenc/{package}.py")]:
        for name in imported_names(path):
            top, *rest = name.split(".")
            assert top != "lpcaenc" or (rest and rest[0] in allowed), f"{path} imports {name}"
            assert top not in ("hydra", "omegaconf") or package == "cli", f"{path} imports {name}"


def test_importing_the_package_loads_no_heavy_library(tmp_path):
    code = f"import sys, lpcaenc; print([name for name in {[*OPTIONAL, 'torch']} if name in sys.modules])"
    assert run_python(code, tmp_path).strip() == "[]"


def test_encoding_loads_no_optional_library(tmp_path):
    code = f"""
import sys
sys.modules["triton"] = None  # PyG loads Triton wherever it is installed, so make it absent
import networkx, lpcaenc, lpcaenc.datasets
lpcaenc.encode([networkx.cycle_graph(5)], [lpcaenc.LPCA(), lpcaenc.TSVD(), lpcaenc.RWSE()], device="cpu")
print([name for name in {OPTIONAL} if sys.modules.get(name)])
"""
    assert run_python(code, tmp_path).strip() == "[]"


@pytest.mark.parametrize(("command", "shown"), [([], "encode"), (["encode"], "lpca_sim"), (["train"], "model")])
def test_help_does_not_load_torch(command, shown, tmp_path):
    code = f"""
import atexit, sys
from lpcaenc.cli import main
atexit.register(lambda: print("torch" in sys.modules))
main({[*command, "--help"]})
"""
    printed = run_python(code, tmp_path)
    assert shown in printed
    assert printed.endswith("False\n")
    assert not list(tmp_path.iterdir())


def test_a_second_run_compiles_nothing(tmp_path):
    code = """
import networkx, lpcaenc
from numba.core import event
with event.install_recorder("numba:run_pass") as recorder:
    encodings = [lpcaenc.LPCA(), lpcaenc.LPCASim(k=K), lpcaenc.LPCAInv(), lpcaenc.RWSE()]
    assert lpcaenc.encode([networkx.path_graph(60)], encodings, device="cpu").backend.startswith("numba")
print(len(recorder.buffer))
"""
    run_python(f"K = 8{code}", tmp_path)
    assert run_python(f"K = 13{code}", tmp_path).strip() == "0"


def test_one_file_reads_pygs_private_attributes():
    private = re.compile(r"\._(data|indices|num_nodes|slice_dict|inc_dict|data_list)\b|(?<!self)\._store\b")
    readers = [path.name for path in ROOT.glob("lpcaenc/**/*.py") if private.search(path.read_text(encoding="utf-8"))]
    assert readers == ["pyg.py"]
