"""The Python in the README and the docs runs, and prints what the page says it prints."""

import doctest
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "manual"}
    for block in re.findall(
        r"^```(?:python|pycon)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    ):
        if block.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(block, {}, page.name, str(page), 0)
            session.globs = names
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert not runner.run(session, clear_globs=False).failed
        else:
            exec(compile(block, str(page), "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+\.\w+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
