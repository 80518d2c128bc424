"""The API behind the formula cards, and the offline report that stands in for it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from rlmonitor.schema.errors import BadInput
from rlmonitor.views.exported_objectives import cards_for_each
from rlmonitor.views.exported_steps import parse_steps
from tests.support.browser import watched_page
from tests.web.rollout_runs import MARKUP, hostile_group, long_group, result_of, store


@pytest.mark.browser
def test_a_report_has_tokens_and_objectives_offline(browser, site, cli, tmp_path):
    run, report = store(site, "made/exported", [*hostile_group(), *long_group(3000)]), tmp_path / "run.html"
    cli("export", run, "--steps", "1", "-o", report, **site.job_environment)
    with watched_page(browser, report.as_uri()) as page:
        page.goto(report.as_uri())
        page.get_by_role("link", name="Rollouts").click()
        page.get_by_role("link", name="Rollout 1", exact=True).click()
        expect(page.locator(".tokens")).to_contain_text(MARKUP)
        expect(page.get_by_text("It can't switch the algorithm")).to_be_visible()
        expect(result_of(page, "A")).to_have_text("0.70711")
        assert page.locator(".exported img, #injected").count() == 0

        page.goto(f"{report.as_uri()}#rollout-4")
        page.locator(".token.marked").nth(5).click()
        position = page.locator(".token.chosen").evaluate("(span) => [...span.parentNode.children].indexOf(span)")
        served = site.get("objective", run=run, id=4, position=position)["terms"]["lp_ref"]["value"]
        expect(page.locator(".numbers [data-term='lp_ref'] mn")).to_have_text(f"−{-served:.5g}")
        page.locator(".tokens .token:not(.marked)").first.click()
        expect(page.get_by_text("the underlined tokens only")).to_be_visible()
        page.get_by_role("link", name="Overview").click()
        expect(page.get_by_role("status")).to_be_visible()


def test_a_bad_choice_of_steps_is_refused_before_the_file_is_touched(site, cli, tmp_path):
    run, report = store(site, "made/one-step", long_group(3)), tmp_path / "run.html"
    refusal = cli("export", run, "--steps", "1,7", "-o", report, status=2, **site.job_environment)
    assert "no rollouts are stored at step 7: the nearest are at step 1" in refusal and not report.exists()
    assert "html report" in cli("export", run, "--steps", "1", "--format", "csv", status=2)


def test_only_the_runs_own_algorithm_takes_the_recorded_advantage(site):
    group = [each | {"advantage": 7} for each in long_group(3)]
    run = store(site, "made/whitened", group, config={"algorithm": "gdpo"})
    folder = site.home.root / "algorithms"
    folder.mkdir()
    (folder / "centred.yaml").write_text("name: Centred\nparameters: {scale: none}")
    (folder / "broken.yaml").write_text("name: Broken\nparameters: {scale: huge}")
    own, other = (site.get("objective/tokens", run=run, id=2, **query) for query in ({}, {"algorithm": "centred"}))
    assert (own["algorithm"], own["arrays"]["advantage"]) == ("gdpo", [7] * 3)
    assert (other["own"], other["arrays"]["advantage"]) == ("gdpo", [0.5] * 3)
    assert "broken.yaml" in own["refused"][0] and "huge" in own["refused"][0]
    assert site.get("objective", run=run, id=2, algorithm="centred")["terms"]["A"]["value"] == 0.5
    for query in ({"position": 3}, {"ratio": 0}, {"ratio": "nan"}):
        assert site.http.get("/api/v1/objective", params={"run": run, "id": 2, **query}).status_code == 400


def test_the_lab_says_when_components_are_not_the_whole_reward(site):
    run = store(site, "made/weighted", [each | {"rewards": {"format": 1}} for each in long_group(3)])
    assert "don't add up" in site.get("lab/group", run=run, id=1)["notes"][0]


@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 9)), min_size=1), st.sampled_from([",", ", ", " "]))
def test_steps_read_as_they_were_written(ranges, comma):
    text = comma.join(f"{low} - {low + more}" if more else str(low) for low, more in ranges)
    assert parse_steps(text) == [(low, low + more) for low, more in ranges]


@pytest.mark.parametrize("text", ["", "all", "5-2", "1-", "1.5"])
def test_other_steps_are_refused(text):
    with pytest.raises(BadInput, match="as in 40,100-104"):
        parse_steps(text)


@given(st.lists(st.integers(0, 300), min_size=1, max_size=20), st.integers(20, 2000))
def test_the_cards_are_shared_out_as_fully_as_the_limit_allows(lengths, limit):
    def used(most):
        return sum(min(length, most) for length in lengths)

    most = cards_for_each(lengths, limit)
    assert used(most) <= limit and (used(most) == sum(lengths) or used(most + 1) > limit)
