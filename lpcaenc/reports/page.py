"""One self-contained HTML page for a run or a sweep."""

import base64
import os
import re
from collections.abc import Iterable
from html import escape
from pathlib import Path

import matplotlib
import pandas as pd

from lpcaenc.analysis import write_csv

from .jobs import Job, find_jobs
from .plots import STYLE
from .sections import Item, items_for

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

    It is ``index.html`` in ``out``, by default ``directory/report``. Beside it, each plot is also a PNG file and each
    table a CSV file.
    """
    root = Path(directory).expanduser().resolve()
    jobs = find_jobs(root)
    folder = root / "report" if out is None else Path(out).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    body, names = [], set[str]()

    def add_section(heading: str, note: str, items: Iterable[Item]) -> None:
        figures = "\n".join(_render(item, heading, folder, names) for item in items)
        body.append(f"<h2>{escape(heading)}</h2><p>{escape(note)}</p>\n<section>{figures}</section>")

    if unfinished := [job for job in jobs if job.metrics is None]:
        rows = [(job.name, job.command, job.label(), job.why_unfinished()) for job in unfinished]
        table = pd.DataFrame(rows, columns=["job", "command", "settings", "state"])
        add_section("Unfinished", f"{len(rows)} of {len(jobs)} jobs are left out below.", [("Jobs", table)])
    with matplotlib.rc_context(STYLE):
        for command in dict.fromkeys(job.command for job in jobs):
            if finished := [job for job in jobs if job.command == command and job.metrics is not None]:
                add_section(command, _common_settings(finished[0]), items_for(command, finished))
    page = folder / "index.html"
    page.write_text(_PAGE.format(title=escape(f"lpcaenc report: {root.name}"), body="\n".join(body)), encoding="utf-8")
    return page


def _common_settings(job: Job) -> str:
    return " ".join(f"{key}={value}" for key, value in job.overrides.items() if key not in job.settings)


def _render(item: Item, section: str, folder: Path, taken: set[str]) -> str:
    caption, content = item
    stem = re.sub(r"[^a-z0-9]+", "-", f"{section} {caption}".lower().replace("γ", "gamma"))[:100].strip("-")
    while stem in taken:
        stem += "_"
    taken.add(stem)
    if isinstance(content, pd.DataFrame):
        kind, path = "table", folder / f"{stem}.csv"
        write_csv(content, path)
        shown = f'<div class="scroll">{content.to_html(index=False, border=0, na_rep="", float_format=_number)}</div>'
    else:
        kind, path = "plot", folder / f"{stem}.png"
        content.savefig(path, dpi=150)
        shown = (
            f'<img alt="{escape(caption)}" src="data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}">'
        )
    link = f'<a href="{path.name}">{path.suffix[1:].upper()}</a>'
    return f'<figure class="{kind}"><figcaption>{escape(caption)} {link}</figcaption>{shown}</figure>'


def _number(value: float) -> str:
    return f"{value:.4g}"
