"""Every page. A new one is a script in static/pages/ and a line here."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Page:
    path: str
    title: str
    script: str
    # `menu`: in the top bar. `tab`: among a run's tabs. `run`: about a run, and reached by links.
    place: Literal["menu", "tab", "run"]


PAGES = [
    Page("", "Runs", "pages/runs.js", "menu"),
    Page("compare", "Compare", "pages/compare.js", "menu"),
    Page("lab", "Reward lab", "pages/lab.js", "menu"),
    Page("runbooks", "Runbooks", "pages/runbooks.js", "menu"),
    Page("run", "Overview", "pages/run.js", "tab"),
    Page("rollouts", "Rollouts", "pages/rollouts.js", "tab"),
    Page("timeline", "Timeline", "pages/timeline.js", "tab"),
    Page("profiles", "Profiles", "pages/profiles.js", "tab"),
    Page("alert", "Alert", "pages/alert.js", "run"),
    Page("rollout", "Rollout", "pages/rollout.js", "run"),
    Page("group", "Group", "pages/group.js", "run"),
    Page("prompt", "Prompt", "pages/prompt.js", "run"),
]
