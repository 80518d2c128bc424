"""One reward function that falls while the total rises: the policy trades it for an easier one."""

from rlmonitor.alerts.health.divergence import DivergenceDetector


class ComponentDivergence(DivergenceDetector):
    name = "component_divergence"
    signals = ("reward_component",)
    every = 5
