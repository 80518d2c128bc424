"""One server and one browser for all the tests here."""

import pytest

from tests.support.browser import chromium, logged_in_page
from tests.support.made_runs import MadeRun, agent_step, learning
from tests.support.server import Server


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("site")) as started:
        yield started


@pytest.fixture(scope="package")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser, site):
    with logged_in_page(browser, site) as opened:
        yield opened


@pytest.fixture(scope="package")
def agents(site):
    """200 steps of ten seconds, of which the first five have phases. It collapses at step 150."""
    run = MadeRun(site, "made/agents", config={"actor": {"lr": 1e-6, "clip": 0.2}, "seed": 1})
    run.log(range(1, 201), range(10, 2010, 10), learning(200, collapse_at=150))
    for step in range(5):
        agent_step(run, 10 * step, seed=step)
    run.read_devices(range(51), lambda second, device: float(second % 10 < 6))
    run.end()
    return run
