"""The docs' figures come from results/, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
LINK = re.compile(r"\]\(([^)#]+)[^)]*\)")
FIGURE = re.compile(r"(?<![\d.])\d+\.\d+(?![\d.]*\w| GHz)")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = [target for target in LINK.findall(page.read_text()) if "://" not in target]
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_whatever_cites_results_takes_its_figures_from_them():
    """The figures in a paragraph, list item or table row must be those of the pages it links to, or roundings
    of them. So must all those of a table or list that follows a line with such links. Quoted claims are in italics."""
    checked, drifted = 0, []
    for page in PAGES:
        introduced = []
        for line in filter(None, page.read_text().splitlines()):
            cited = [page.parent / link for link in LINK.findall(line) if re.search(r"results/.*\.md$", link)]
            if line[0] in "|-":
                cited += introduced
            else:
                introduced = cited
            known = [float(figure) for path in cited for figure in FIGURE.findall(path.read_text())]
            for figure in FIGURE.findall(re.sub(r"\*[^*|]+\*", "", line.replace("**", ""))) if cited else []:
                half_step = 0.5001 * 10 ** -len(figure.split(".")[1])
                checked += 1
                if not any(abs(float(figure) - value) <= half_step for value in known):
                    drifted.append((page.name, figure, line[:60]))
    assert checked > 200 and drifted == []
