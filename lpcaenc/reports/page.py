"""One self-contained HTML page for a run or a sweep."""

import base64
import os
import re
from collections.abc import Iterable
from html import escape
from io import BytesIO
from pathlib import Path

import matplotlib
import pandas as pd

from lpcaenc.analysis import write_csv
from lpcaenc.core.files import replacing
from lpcaenc.core.ownership import OwnedFolder

from .items import Item
from .jobs import Job, find_jobs
from .latex import to_latex
from .plots import STYLE
from .sections import items_for

_TITLE = "lpcaenc report: "
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ font: 15px/1.4 system-ui, sans-serif; color: #222; max-width: 80rem; margin: 2rem auto; padding: 0 1rem }}
h1, p {{ overflow-wrap: anywhere }}
section {{ display: grid; grid-template-columns: repeat(auto-fit, minmax(min(30rem, 100%), 1fr)); gap: 1.5rem }}
figure {{ margin: 0; min-width: 0 }} figure.table {{ grid-column: 1 / -1 }}
figcaption {{ font-weight: 600; margin-bottom: .4rem }} figcaption a {{ font-weight: 400 }}
img {{ width: 100%; max-width: 40rem }} .scroll {{ max-height: 24rem; overflow: auto }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }}
th, td {{ padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #ddd }}
th {{ position: sticky; top: 0; background: #f3f3f3 }}
</style></head>
<body><h1>{title}</h1>
{body}
</body></html>
"""


def write_report(directory: str | os.PathLike[str], out: str | os.PathLike[str] | None = None) -> Path:
    """Sum up every job under ``directory``, and return the page.

    It is ``index.html`` in ``out``, by default ``directory/report``. Beside it, each plot is also a PNG and a PDF
    file, and each table a CSV and a LaTeX file. Only the files of an earlier report are replaced.
    """
    root = Path(directory).expanduser().resolve()
    jobs = find_jobs(root)
    folder = root / "report" if out is None else Path(out).expanduser()
    body: list[str] = []
    files: dict[str, bytes | pd.DataFrame] = {}

    def add_section(heading: str, note: str, items: Iterable[Item]) -> None:
        figures = "\n".join(_render(item, heading, files) for item in items)
        body.append(f"<h2>{escape(heading)}</h2><p>{escape(note)}</p>\n<section>{figures}</section>")

    if unfinished := [job for job in jobs if job.metrics is None]:
        rows = [(job.name, job.command, job.label(), job.why_unfinished()) for job in unfinished]
        table = pd.DataFrame(rows, columns=["job", "command", "settings", "state"])
        add_section("Unfinished", f"{len(rows)} of {len(jobs)} jobs are left out below.", [("Jobs", table)])
    with matplotlib.rc_context(STYLE):
        for command in dict.fromkeys(job.command for job in jobs):
            if finished := [job for job in jobs if job.command == command and job.metrics is not None]:
                add_section(command, _common_settings(finished[0]), items_for(command, finished))
    files["index.html"] = _PAGE.format(title=escape(f"{_TITLE}{root.name}"), body="\n".join(body)).encode()
    _save(files, OwnedFolder(folder, "report"))
    return folder / "index.html"


def _save(files: dict[str, bytes | pd.DataFrame], folder: OwnedFolder) -> None:
    with folder.claimed(files, adopted=_unrecorded_report(folder.path / "index.html")):
        for name, content in files.items():
            with folder.writing(name) as path:
                if isinstance(content, pd.DataFrame):
                    write_csv(content, path)
                else:
                    with replacing(path, durable=False) as file:
                        file.write(content)
        folder.remove_stale()


def _unrecorded_report(page: Path) -> list[str]:
    """Version 0.2 kept no record. Its files are the page, and those that the page links to and that are no newer."""
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    if f"<title>{_TITLE}" not in text:
        return []
    linked = [page.with_name(name) for name in re.findall(r'<a href="([\w-]+\.\w+)">', text)]
    return [path.name for path in [page, *linked] if path.exists() and path.stat().st_mtime <= page.stat().st_mtime]


def _common_settings(job: Job) -> str:
    return " ".join(f"{key}={value}" for key, value in job.overrides.items() if key not in job.settings)


def _render(item: Item, section: str, files: dict[str, bytes | pd.DataFrame]) -> str:
    """Return an item's HTML, and add its files."""
    caption, content = item
    stem = re.sub(r"[^a-z0-9]+", "-", f"{section} {caption}".lower().replace("γ", "gamma"))[:100].strip("-")
    while f"{stem}.csv" in files or f"{stem}.png" in files:
        stem += "_"
    forms: dict[str, bytes | pd.DataFrame]
    if isinstance(content, pd.DataFrame):
        kind, forms = "table", {"csv": content, "tex": to_latex(content, _number).encode()}
        shown = f'<div class="scroll">{content.to_html(index=False, border=0, na_rep="", float_format=_number)}</div>'
    else:
        png, pdf = BytesIO(), BytesIO()
        content.savefig(png, format="png", dpi=150)
        content.set_layout_engine("none")  # The layout is done, and is slow to repeat.
        content.savefig(pdf, format="pdf", dpi=300)
        kind, forms = "plot", {"png": png.getvalue(), "pdf": pdf.getvalue()}
        shown = f'<img alt="{escape(caption)}" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
    files |= {f"{stem}.{suffix}": form for suffix, form in forms.items()}
    links = " ".join(f'<a href="{stem}.{suffix}">{suffix.upper()}</a>' for suffix in forms)
    return f'<figure class="{kind}"><figcaption>{escape(caption)} {links}</figcaption>{shown}</figure>'


def _number(value: float) -> str:
    return f"{value:.4g}"
