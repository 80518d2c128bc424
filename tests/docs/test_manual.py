"""The manual's links lead somewhere, and its examples of settings load."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from rlmonitor.objectives.algorithms import load_algorithms
from rlmonitor.settings.home import Home
from rlmonitor.settings.load import load_settings

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
OTHER_PROGRAMS = ("scrape_configs:", "route:")  # how the examples for Prometheus and Alertmanager begin


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    """Each relative link or image, as its file and its anchor."""
    for block in parse(page):
        for token in block.children or []:
            address = token.attrs.get("href") or token.attrs.get("src")
            if address and "://" not in address:
                path, _, anchor = address.partition("#")
                yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    tokens = parse(page)
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def yaml_examples():
    for page in [README, *PAGES]:
        for token in parse(page):
            if token.info == "yaml" and not token.content.startswith(OTHER_PROGRAMS):
                yield pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_links_to_every_page():
    assert not set(PAGES) - {target for target, _ in links(README)}


@pytest.mark.parametrize("example", list(yaml_examples()))
def test_a_yaml_example_loads(example):
    """One whose first line names another file than config.yaml is an algorithm."""
    home = Home()
    algorithms = home.root / "algorithms"
    home.create(algorithms)
    if named := re.match(r"# (?!config\.)(\w+)\.yaml\n", example):
        (algorithms / f"{named[1]}.yaml").write_text(example, encoding="utf-8")
        assert load_algorithms(home).get(named[1])
    else:
        home.config.write_text(example, encoding="utf-8")
        load_settings(home)
