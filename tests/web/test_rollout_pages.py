"""From a collapse to a token's objective, and the other ways through a run's rollouts."""

import math
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import drawn_chart, hover_until, logged_in_page
from tests.support.made_runs import MadeRun
from tests.web.rollout_runs import (
    MARKUP,
    hostile_group,
    long_group,
    result_of,
    send_rollouts,
    store,
    train_pears,
    visit,
)

pytestmark = pytest.mark.browser


@pytest.fixture
def pears(site, home):
    return train_pears(site, home)


def test_from_a_collapse_to_a_tokens_objective(page, site, pears):
    visit(page, site, "run", run=pears)
    page.locator(".alert-row", has_text="Reward collapse").click()
    before, after = page.locator(".onset .response").nth(0), page.locator(".onset .response").nth(1)
    expect(before).to_contain_text("First count the pears")
    expect(after).to_contain_text("Wait, let me check again.")
    assert page.locator(".onset .asked").nth(0).inner_text() == page.locator(".onset .asked").nth(1).inner_text()
    expect(page.get_by_text("A sample:")).to_be_visible()

    before.get_by_role("link").click()
    page.locator(".siblings a").first.click()  # the best of its group
    page.locator(".tokens .token", has_text="count").first.click()
    expect(page.locator(".working .token-name")).to_contain_text("token 2 of")
    expect(page.get_by_text("so the ratio is taken as 1")).to_be_visible()
    expect(page.get_by_text("agrees with the advantage that the trainer recorded")).to_be_visible()
    stored = site.get("rollout", run=pears, id=re.search(r"id=(\d+)", page.url)[1])["rollout"]
    advantage, difference = stored["advantage"], stored["ref_logprobs"][1] - stored["old_logprobs"][1]
    objective = advantage - 0.01 * (math.exp(difference) - difference - 1)
    assert advantage > 0 and float(result_of(page, "O").text_content()) == pytest.approx(objective, abs=1e-4)

    page.locator("[data-gives='O'] .symbols [data-term='J']").click()
    expect(page.locator(".formula.source")).to_contain_text("Policy objective")
    page.get_by_label("Ratio", exact=True).and_(page.locator("[type=number]")).fill("1.25")
    expect(page.locator(".line.won")).to_have_attribute("data-gives", "clipped")
    page.get_by_label("Algorithm", exact=True).select_option("dapo")  # which clips at 1.28
    expect(page.locator(".line.won")).to_have_attribute("data-gives", "unclipped")
    page.get_by_role("button", name="Objective").click()
    page.reload()
    expect(page.get_by_text("For comparison, this is DAPO")).to_be_visible()
    expect(page.get_by_role("button", name="Objective")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".token.chosen")).to_have_text(" count")
    assert float(result_of(page, "J").text_content()) == pytest.approx(1.25 * advantage, abs=1e-4)

    paintings = set()
    for button in page.locator(".token-card .choice button").all():
        button.click()
        paintings.add(page.locator(".tokens").inner_html())
    assert len(paintings) == 6


def test_filters_sorting_and_paging_are_in_the_address(page, site, pears):
    visit(page, site, "rollouts", run=pears)
    wanted = {"reward_min": 1, "version_max": 60, "data_source": "hard", "q": "to check"}
    labels = ("Reward from", "Model version to", "Data source", "Search prompts and responses")
    for label, value in zip(labels, wanted.values(), strict=True):
        page.get_by_label(label).fill(str(value))
    found = site.get("rollouts", run=pears, **wanted, sort="advantage", order="desc", offset=25, limit=25)
    expect(page.get_by_role("heading", name=f"{found['total']} rollouts")).to_be_visible()
    page.get_by_role("button", name="Advantage").click()
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("26–50")
    page.reload()
    expect(page.locator(".pager")).to_contain_text(f"26–50 of {found['total']}")
    expect(page.locator(".note.sample")).to_contain_text(f"{found['kept']:,} of {found['made']:,}")
    addresses = page.locator(".texts > a").evaluate_all("links => links.map((link) => link.search)")
    assert [int(each.rpartition("=")[2]) for each in addresses] == [each["id"] for each in found["rollouts"]]

    page.get_by_role("link", name="Group", exact=True).first.click()
    expect(page.locator(".response")).to_have_count(6)
    page.get_by_role("link", name="Prompt across training").click()
    chart = drawn_chart(page, "Mean reward").locator(".plot")
    chart.click(position={"x": chart.bounding_box()["width"] - 4, "y": 50})
    expect(page.locator(".visit").first).to_contain_text("Wait, let me check again.")


def test_a_step_opens_from_a_chart_and_from_the_dial(page, site, pears):
    visit(page, site, "run", run=pears)
    chart = drawn_chart(page, "Reward").locator(".plot")
    chart.click(position={"x": chart.bounding_box()["width"] - 2, "y": 50})
    page.get_by_role("menuitem", name="Rollouts").click()
    expect(page.locator(".rollouts tbody td").first).to_have_text("120")
    expect(page.locator(".ring-key")).to_contain_text("Entropy")
    size = page.locator(".radial canvas").bounding_box()["width"]
    page.locator(".radial canvas").click(position={"x": size / 2 + 2, "y": size * 0.85})  # half way round
    expect(page.locator(".rollouts tbody td").first).to_have_text("60")
    visit(page, site, "rollouts", run=pears, step=61)
    page.get_by_role("button", name="Go to step 64").click()
    expect(page.locator(".rollouts tbody td").first).to_have_text("64")


def test_the_lab_recomputes(page, site, pears):
    visit(page, site, "lab")
    expect(page.locator(".findings")).to_contain_text("Rollouts 3 and 2 both sum to 1")
    page.get_by_label("Weight of brief").fill("0")
    expect(page.locator("td.total")).to_have_text(["2", "1", "0", "0"])
    page.get_by_label("Weight of brief").fill("")
    expect(page.get_by_text("needs a number")).to_be_visible()
    page.get_by_role("button", name="Remove brief").click()
    page.get_by_role("button", name="Remove rollout 2").click()
    page.get_by_label("format of rollout 2").fill("1")
    expect(page.locator("td.grpo")).to_have_text(["+1", "0", "−1"])
    page.get_by_role("button", name="Add a rollout").click()
    page.reload()
    expect(page.locator("td.total")).to_have_text(["2", "1", "0", "0"])

    visit(page, site, "group", run=pears, id=1)
    page.get_by_role("main").get_by_role("link", name="Reward lab").click()
    group = site.get("rollout", run=pears, id=1)["group"]
    expect(page.locator("td.total")).to_have_text([f"{each['reward']:g}" for each in group])


def test_the_lab_hides_the_noise_of_32_bit_rewards(page, site):
    rollouts = [{"response": "2", "group": 0, "reward": float(np.float32(reward))} for reward in (0.2, 0.6)]
    visit(page, site, "lab", run=store(site, "made/float32", rollouts), id=1)
    expect(page.get_by_label("reward of rollout 1")).to_have_value("0.2")
    expect(page.locator("td.difference")).to_have_text(["0", "0"])
    page.get_by_role("button", name="Remove rollout 2").click()
    expect(page.locator("td.gdpo_whitened")).to_have_text(["–"])  # one token can't be whitened


def test_a_models_output_stays_text(page, site):
    run = store(site, "made/hostile-rollouts", hostile_group())
    prompt_id = site.get("rollout", run=run, id=1)["rollout"]["prompt_id"]
    views = [("rollouts", ".answered"), ("group", ".response"), ("prompt", ".visit"), ("lab", ".lab-prompt")]
    for path, holder in [*views, ("rollout", ".tokens")]:
        visit(page, site, path, run=run, id=1, prompt_id=prompt_id)
        expect(page.locator(holder).first).to_contain_text(MARKUP)
        assert page.locator("main img, #injected, math:not(.formula *)").count() == 0
    expect(page.locator(".tool-call").first).to_contain_text(f"searchc1{MARKUP}")
    tokens = page.locator(".tokens .token")
    hover_until(page, tokens.first, 0.5, 8, MARKUP)
    assert tokens.all_text_contents() == [MARKUP, " 🍐", "", "\t", "a  b", "\n", "‹202E›evil", " given"]
    tokens.nth(2).click()
    expect(page.locator(".working .token-name")).to_contain_text("🍐token 3 of 8 · the rest of a character")
    tokens.last.click()
    expect(page.get_by_text("The model did not write this token")).to_be_visible()
    expect(page.get_by_role("button", name="KL", exact=True)).to_be_disabled()
    assert page.locator("img:not(.brand img), #injected").count() == 0


def test_a_long_response_has_elements_only_near_the_view(page, site):
    visit(page, site, "rollout", run=store(site, "made/long", long_group(32_000)), id=2)
    expect(page.locator(".working .token-name")).to_contain_text("token 1 of 32,000")
    page.locator(".tokens").evaluate("(pane) => pane.scrollTo(0, 1e9)")
    page.locator(".token", has_text="END").click()
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".working .token-name")).to_contain_text("token 31,999 of 32,000")
    assert page.locator(".token").count() < 3000


def test_a_trajectory_leads_to_its_groups_rollouts(page, site):
    rollouts = [
        {"prompt": "3=", "group": "a-uid", "response": "", "tokens": ["<|im_start|>"] * 8},
        {"prompt": "3=", "group": "a-uid", "response": "\n\n"},
        {"prompt": "4=", "group": "another", "response": "4444"},
    ]
    run = MadeRun(site, "made/traced")
    run.phase("agent_0", "rollout", 0, 1, uid="a-uid")
    send_rollouts(run, rollouts)
    run.end()
    visit(page, site, "timeline", run="made/traced")
    lanes = page.locator(".timeline[data-lanes] .lanes canvas")
    hover_until(page, lanes, 0.5, 12, "rollout")
    lanes.click(position={"x": 700, "y": 12})
    page.get_by_role("link", name="Its group's rollouts").click()
    expect(page.locator(".answered")).to_have_text(["8 tokens, and no text", "Only white space"])


def test_what_is_missing_is_named(browser, site):
    run = store(site, "made/text-only", [{"response": "yes", "reward": 1, "group": 0}, {"response": "", "group": 0}])
    with logged_in_page(browser, site, allowed=["404", "400"]) as page:
        for path, query, message in [
            ("rollout", {"id": 1}, "No tokens are stored"),
            ("rollout", {"id": 9}, "The run has no rollout 9"),
            ("rollout", {"id": 2, "algorithm": "nope"}, "No algorithm is named 'nope'"),
            ("lab", {"id": 1, "table": '{"rows": 1}'}, "The table in this address can't be used"),
            ("rollouts", {"q": "maybe"}, "No stored rollout matches"),
        ]:
            visit(page, site, path, run=run, **query)
            expect(page.get_by_text(message)).to_be_visible()
