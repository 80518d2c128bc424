"""vLLM and SGLang, through the vocabulary of the recording rules; and TransferQueue."""

from rlmonitor.stack.dashboards.boards import shared, transfer_queue
from rlmonitor.stack.dashboards.boards.shared import RUN, rate
from rlmonitor.stack.dashboards.model import Board, Chart, Figure, Lanes, Section, State, Variable, in_lines

_OFF = "No engine metrics. In verl, set actor_rollout_ref.rollout.disable_log_stats=False"
_CHOSEN = f'{RUN}, replica=~"$replica"'
_EACH = "{{replica}} {{instance}}"
_TOKEN_RATE = shared.UNITS["tokens/s"]


def _series(name: str) -> str:
    return f"rl_engine:{name}{{{_CHOSEN}}}"


def _each(title: str, description: str, unit: str, expression: str) -> Chart:
    return Chart(title, description, unit, {_EACH: expression})


def _spread(title: str, description: str, unit: str, name: str) -> Chart:
    # The two engines have different bucket bounds, which must not be added up.
    return Chart(title, description, unit, shared.quantiles(_series(f"{name}_bucket"), "job", "{{job}}"))


_GENERATED = rate(_series("generation_tokens_total"))
_RUNNING, _WAITING, _CACHE = map(_series, ("requests_running", "requests_waiting", "cache_usage_ratio"))
_PREEMPTED = rate(_series("preemptions_total"))
_STATE = (
    f"({_series('has_reported')} and on (run, instance) (up == 0)) * 4"
    f" or ({_series('asleep')} == 1) * 3 or ({_RUNNING} > bool 0) + 1"
)

_FIGURES = [
    Figure("Engines", "Those that report metrics now.", "none", {"": f"count({_RUNNING})"}),
    Figure("Generating", "Tokens a second, over all engines.", _TOKEN_RATE, {"": f"sum({_GENERATED})"}),
    Figure("Running", "Requests being generated.", "none", {"": f"sum({_RUNNING})"}),
    Figure("Waiting", "Requests that wait for room in an engine.", "none", {"": f"sum({_WAITING})"}),
    Figure(
        "Fullest cache", "Share of the KV cache in use on the fullest engine.", "percentunit", {"": f"max({_CACHE})"}
    ),
    Figure("Preemptions", "Requests put back to wait, for lack of cache.", "reqps", {"": f"sum({_PREEMPTED})"}),
]

_LANES = Lanes(
    "What each engine is doing",
    "Engines that share devices with the trainer sleep or idle between generations. One that goes on generating "
    "after the others holds up the step.",
    "none",
    {_EACH: _STATE},
    states={
        1: State("idle", "#8e8e8e"),
        2: State("generating", "blue"),
        3: State("asleep or paused", "purple"),
        4: State("down", "red"),
    },
    empty=_OFF,
)

_LOAD = [
    _each("Tokens generated", "SGLang counts a request's tokens when it ends.", _TOKEN_RATE, _GENERATED),
    _each("Requests running", "A long thin tail means that a few responses hold up the batch.", "none", _RUNNING),
    _each("Requests waiting", "Requests that the engine has no room for yet.", "none", _WAITING),
    _each("KV cache in use", "When it is full, requests wait or are preempted.", "percentunit", _CACHE),
    _each("Preemptions", "A preempted request is computed again. SGLang calls it retracted.", "reqps", _PREEMPTED),
    _each(
        "Prefix cache hits", "Share of prompt tokens found in the cache.", "percentunit", _series("prefix_hit_ratio")
    ),
]

_LATENCY = [
    _spread("Request time", "From a request's arrival to its last token.", "s", "request_seconds"),
    _spread("Time to first token", "Waiting and prefill together.", "s", "first_token_seconds"),
    _spread("Time between tokens", "From one output step of a request to its next.", "s", "inter_token_seconds"),
    _spread("Time in the queue", "Before a request is first scheduled.", "s", "queue_seconds"),
    _spread("Prefill time", "Reading the prompt. Only vLLM reports it.", "s", "prefill_seconds"),
    _spread("Decode time", "Writing the response. Only vLLM reports it.", "s", "decode_seconds"),
]

_REQUESTS = [
    _each("Requests finished", "For any reason.", "reqps", rate(_series("requests_total"))),
    Chart(
        "Why requests end",
        "`length` is a response cut off at its limit. Only vLLM reports it.",
        "reqps",
        {"{{finished_reason}}": f"sum by (finished_reason) ({rate(_series('finishes_total'))})"},
        stacked=True,
    ),
    _each("Prompt tokens", "Read by each engine.", _TOKEN_RATE, rate(_series("prompt_tokens_total"))),
    _spread("Prompt length", "Of the requests that ended.", shared.UNITS["tokens"], "prompt_length"),
    _spread("Response length", "Of the requests that ended.", shared.UNITS["tokens"], "response_length"),
    _each(
        "Drafts accepted",
        "Share of draft tokens accepted, under speculative decoding.",
        "percentunit",
        _series("draft_acceptance_ratio"),
    ),
]

BOARD = Board(
    name="engines",
    title="Engines and queue",
    description="vLLM, SGLang and TransferQueue.",
    variables=[
        shared.ONE_RUN,
        Variable("replica", f"rl_engine:has_reported{{{RUN}}}", many=True, everything=True),
    ],
    links=[shared.RUN_PAGE, shared.TIMELINE_PAGE],
    alerts_of=RUN,
    span="1h",
    sections=[
        Section("", [_FIGURES, [_LANES], *in_lines(_LOAD)]),
        Section("Latency", in_lines(_LATENCY)),
        Section("Requests", in_lines(_REQUESTS)),
        *transfer_queue.SECTIONS,
    ],
)
