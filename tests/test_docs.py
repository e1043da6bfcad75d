"""Run the manual's examples. Commands that need a download or hours are only composed."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hydra import compose, initialize_config_module
from hydra.core.override_parser.overrides_parser import OverridesParser

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page, kind):
    found = re.findall(r"^(?:torchrun .*-m )?lpcaenc (.*)", "".join(blocks(page, kind)), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in found]


@pytest.fixture
def users_folder(tmp_path, monkeypatch, nci5k_dir):
    molecules = [f"{'C' * length}{end}" for length in range(1, 11) for end in ("O", "N", "Cl")]
    rows = "".join(f"{smiles},{-len(smiles) / 2}\n" for smiles in molecules)
    (tmp_path / "molecules.csv").write_text(f"SMILES,solubility\n{rows}")
    (tmp_path / "new.smi").write_text("CCCO\nc1ccccc1\n")
    (tmp_path / "network.edges").write_text("0 1\n1 2\n2 0\n2 3\n")
    (tmp_path / "data").symlink_to(nci5k_dir)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_examples_run(page, users_folder):
    exec("".join(blocks(page, "python")), {"__name__": "__main__"})


def test_the_walk_through_ends_with_predictions(users_folder):
    for arguments in commands("files.md", "bash run"):
        subprocess.run([sys.executable, "-m", "lpcaenc", *arguments, "cache_dir=cache"], check=True)
    header, *rows = (users_folder / "predictions" / "predictions.csv").read_text().splitlines()
    assert header.endswith("predicted solubility")
    assert len(rows) == 2


@pytest.mark.parametrize(
    "arguments", [one for page in PAGES for one in commands(page, "bash") if one[0] != "report"], ids=" ".join
)
def test_a_command_names_settings_that_exist(arguments):
    command, *settings = (argument for argument in arguments if argument != "-m")
    overrides = [
        f"{one.get_key_element()}={next(one.sweep_string_iterator())}" if one.is_sweep_override() else one.input_line
        for one in OverridesParser.create().parse_overrides(settings)
    ]
    with initialize_config_module("lpcaenc.conf", version_base="1.3"):
        assert compose(command, overrides, return_hydra_config=True).hydra.job.config_name == command


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")):
        path = PAGES[page].parent / (target or page)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
