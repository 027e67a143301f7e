"""The docs' snippets and the examples run, and the docs' links lead somewhere."""

import re
import runpy
from pathlib import Path

import nbclient
import nbformat
import pytest

import nearkin as nk

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name)
def test_the_snippets_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": "snippets"}
    for snippet in snippets(page):
        exec(compile(snippet, page.name, "exec"), scope)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_metric_and_public_name_is_documented():
    formulas, api = (ROOT / "docs/metrics.md").read_text(), (ROOT / "docs/api.md").read_text()
    assert [name for name in nk.metrics.NAMES if f"| `{name}" not in formulas] == []
    assert [name for name in nk.__all__ if f"`{name}" not in api] == []


@pytest.mark.parametrize(
    ("example", "printed"),
    [
        ("critics", "Lisa Rose            0.991"),
        ("nightly_export", "400 suggestions"),
        ("new_items", "drift"),
        ("shop", "Buy again"),
    ],
)
def test_an_example_runs(example, printed, capsys):
    runpy.run_path(ROOT / "examples" / f"{example}.py")
    assert printed in capsys.readouterr().out


def test_the_notebook_runs_and_shows_tables():
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=120).execute()
    shown = [cell.outputs[-1].data["text/html"] for cell in notebook.cells if cell.cell_type == "code"]
    assert ["<table" in html for html in shown] == [True] * 7
    assert ["Mint" in html for html in shown[:3]] == [True] * 3  # titles, not only ids


def test_links_lead_to_headings():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = [
        (page, *link) for page in PAGES for link in re.findall(r"\]\(([\w./-]*)#([^)]+)", page.read_text())
    ]
    broken = [
        link for link in links if link[2] not in anchors(link[0].parent / link[1] if link[1] else link[0])
    ]
    assert broken == []
