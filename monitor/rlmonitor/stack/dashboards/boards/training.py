"""Every signal of the catalogue, the rest of what verl logs, and any key by name."""

from rlmonitor.schema.signals import FAMILIES, SIGNALS, Group
from rlmonitor.stack.dashboards.boards import shared
from rlmonitor.stack.dashboards.boards.shared import RUN, keys_chart
from rlmonitor.stack.dashboards.model import Board, Chart, Section, Variable, in_lines

_RANGE = "(mean|max|min)"
_TOKENS = shared.UNITS["tokens"]
_OWN_METRICS = f'{RUN}, job="rlmonitor"'

# Keys that no signal of the catalogue stands for.
_DETAILS: dict[Group, list[Chart]] = {
    "reward": [
        keys_chart(
            "Scores", "Mean and extremes of the reward, before any KL penalty.", "none", f"critic/score/{_RANGE}"
        ),
        keys_chart("Penalised rewards", "The same, after the KL penalty.", "none", f"critic/rewards/{_RANGE}"),
        keys_chart("Advantages", "Mean and extremes over response tokens.", "none", f"critic/advantages/{_RANGE}"),
        keys_chart(
            "Returns and values", "The critic's targets, and its estimates.", "none", "critic/(returns|values)/.+"
        ),
        keys_chart("Other validation figures", "What verl logs beside the main score.", "none", "val-aux/.+"),
    ],
    "policy": [
        keys_chart("Loss terms", "The total loss and its parts.", "none", "actor/(.+_)?loss|actor/kl_coef"),
        keys_chart(
            "Clipping",
            "Share of tokens clipped, by bound.",
            "percentunit",
            "actor/pg_clipfrac.*|(train/)?clip_ratio/.+",
        ),
        keys_chart("Critic", "Its loss, explained variance and gradient norm.", "none", "critic/(vf_.+|grad_norm)"),
    ],
    "length": [
        keys_chart(
            "Response lengths",
            "Mean and extremes, with and without aborted responses.",
            _TOKENS,
            f"response_length(_non_aborted)?/{_RANGE}|(train/)?completions/.+_length",
        ),
        keys_chart("Prompt lengths", "Mean and extremes.", _TOKENS, f"prompt_length/{_RANGE}"),
        keys_chart(
            "At the limit, or aborted",
            "Share of prompts and responses at the greatest length, and of responses that were aborted.",
            "percentunit",
            ".+_length.*/clip_ratio|response/aborted_ratio",
        ),
        keys_chart("Turns in a rollout", "Mean and extremes.", "none", f"(training/)?num_turns/{_RANGE}"),
        keys_chart(
            "Tokens on a rank", "Before and after balancing. Ranks wait for the fullest.", _TOKENS, "global_seqlen/.+"
        ),
    ],
    "mismatch": [
        keys_chart(
            "Probability gap",
            "Difference between the sampler's and the trainer's token probabilities.",
            "none",
            "training/rollout_probs_diff_(mean|max|std)",
        ),
        keys_chart(
            "Agreement",
            "Correlation of their probabilities, and ratio of their perplexities. Both are 1 when they agree.",
            "none",
            "training/rollout_actor_probs_pearson_corr|rollout_corr/ppl_ratio",
        ),
        keys_chart(
            "Divergence",
            "KL, chi-squared and log-perplexity differences between sampler and trainer.",
            "none",
            "rollout_corr/((k3_)?kl|chi2_.+|log_ppl_.+)",
        ),
        keys_chart("Perplexity", "Of the responses, under each.", "none", "rollout_corr/(rollout|training)_(log_)?ppl"),
        keys_chart(
            "Weight versions",
            "How old rollouts are, and how many versions each spans.",
            "none",
            "training/off_policy/.+",
        ),
    ],
    "speed": [
        keys_chart("Time by stage", "Each stage's time in the last step that had it.", "s", "timing_s/.+"),
        keys_chart("Time for a token", "Each stage's time, divided by its tokens.", "ms", "timing_per_token_ms/.+"),
        keys_chart("Tokens in a step", "Prompts and responses together.", _TOKENS, "perf/total_num_tokens"),
        keys_chart("Epoch", "Passes over the training data.", "none", "(training/|train/)?epoch"),
    ],
    "memory": [
        keys_chart(
            "Trainer's memory", "Allocated and reserved on devices, and used on the host.", "gbytes", "(.+/)?perf/.+_gb"
        ),
    ],
}

_BY_NAME = [
    Chart(
        "$key",
        "Any key that the run has logged. Choose one or more under `key`, at the top.",
        "none",
        {"{{key}}": f'rl_scalar{{{RUN}, key=~"$key"}}'},
        repeat="key",
        empty="Not logged",
    ),
    Chart(
        "$metric",
        "What the job records with `count`, `gauge` or `observe`. Choose one or more under `metric`, at the top.",
        "none",
        {"__auto": f'{{__name__=~"$metric", {_OWN_METRICS}}}'},
        repeat="metric",
        empty="None recorded",
    ),
]


def _signals(group: Group) -> Section:
    charts = [shared.signal_chart(name) for name, signal in SIGNALS.items() if signal.group == group]
    return Section(shared.GROUP_TITLES[group], in_lines(charts))


_FIRST, *_REST = map(_signals, shared.GROUP_TITLES)

BOARD = Board(
    name="training",
    title="Training",
    description="What the trainer logs, over time.",
    variables=[
        shared.ONE_RUN,
        Variable("key", f"rl_scalar{{{RUN}}}", many=True),
        Variable("metric", f'{{{_OWN_METRICS}, __name__!~"rl_.+|.+_bucket"}}', label="__name__", many=True),
    ],
    links=[shared.RUN_PAGE],
    alerts_of=RUN,
    span="12h",
    refresh="30s",
    sections=[
        _FIRST,
        Section("Validation, components and data sources", in_lines([*map(shared.family_chart, FAMILIES.values())])),
        *_REST,
        Section("By name", [[chart] for chart in _BY_NAME]),
        *(
            Section(f"{shared.GROUP_TITLES[group]}, in detail", in_lines(charts), collapsed=True)
            for group, charts in _DETAILS.items()
        ),
    ],
)
