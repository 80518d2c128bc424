"""One vocabulary, `rl_engine:*`, for vLLM and SGLang under their old and new names; and the alerts over it."""

from rlmonitor.stack.rules.model import RUNNING, AlertRule, Recording, Rule, first_of, lines

_ENGINE = "run, job, instance, replica"
_NAMED = "{{ $labels.job }} at {{ $labels.instance }}{{ with $labels.replica }} (replica {{ . }}){{ end }}"
# While verl is in one of these, an engine that shares its devices sleeps, and its gauges keep their last values.
_TRAINER_PHASES = "old_log_prob|ref|values|update_critic|update_actor|update_weights|save_checkpoint"


def _spellings(engine: str, names: str, matcher: str = "") -> list[str]:
    """`names` has the current name first. Engines that belong to no run are not ours to judge."""
    return [f'{engine}{mark}{name}{{run!=""{matcher}}}' for name in names.split() for mark in ":_"]


def _over_processes(engine: str, names: str, combine: str = "sum", keep: str = "", matcher: str = "") -> list[str]:
    return [f"{combine} by ({_ENGINE}{keep}) ({series})" for series in _spellings(engine, names, matcher)]


def _over_schedulers(names: str, combine: str = "sum", keep: str = "") -> list[str]:
    """SGLang's tensor- and pipeline-parallel ranks share their requests, and an empty priority is the total."""
    return [
        f"{combine} by ({_ENGINE}{keep}) (max by ({_ENGINE}{keep}, dp_rank) ({series}))"
        for series in _spellings("sglang", names, ', priority=""')
    ]


def _record(name: str, *sources: list[str]) -> Recording:
    return Recording(f"rl_engine:{name}", first_of(*(expression for source in sources for expression in source)))


def _both(name: str, vllm: str, sglang: str) -> Recording:
    return _record(name, _over_processes("vllm", vllm), _over_processes("sglang", sglang))


def _buckets(names: str) -> str:
    return " ".join(f"{name}_bucket" for name in names.split())


def _histogram(name: str, vllm: str, sglang: str = "", scheduler: str = "") -> Recording:
    return _record(
        f"{name}_bucket",
        _over_processes("vllm", _buckets(vllm), keep=", le"),
        _over_processes("sglang", _buckets(sglang), keep=", le"),
        _over_schedulers(_buckets(scheduler), keep=", le"),
    )


_VOCABULARY = [
    _record("requests_running", _over_processes("vllm", "num_requests_running"), _over_schedulers("num_running_reqs")),
    _record("requests_waiting", _over_processes("vllm", "num_requests_waiting"), _over_schedulers("num_queue_reqs")),
    _record(
        "cache_usage_ratio",
        _over_processes("vllm", "kv_cache_usage_perc gpu_cache_usage_perc", "max"),
        _over_schedulers("token_usage", "max"),
    ),
    _record(
        "asleep",
        [f"1 - {each}" for each in _over_processes("vllm", "engine_sleep_state", "min", "", ', sleep_state="awake"')],
        [f"({each} > bool 0)" for each in _over_schedulers("num_paused_reqs")],
    ),
    _both("prompt_tokens_total", "prompt_tokens_total", "prompt_tokens_total"),
    _both("generation_tokens_total", "generation_tokens_total", "generation_tokens_total"),
    _both("requests_total", "request_success_total", "num_requests_total"),
    _record("finishes_total", _over_processes("vllm", "request_success_total", keep=", finished_reason")),
    _record(
        "preemptions_total",
        _over_processes("vllm", "num_preemptions_total"),
        _over_schedulers("num_retracted_requests_total"),
    ),
    _record(
        "prefix_hit_ratio",
        [
            f"sum by ({_ENGINE}) (rate({hits}[5m])) / (sum by ({_ENGINE}) (rate({queries}[5m])) > 0)"
            for hits, queries in zip(
                _spellings("vllm", "prefix_cache_hits_total gpu_prefix_cache_hits_total"),
                _spellings("vllm", "prefix_cache_queries_total gpu_prefix_cache_queries_total"),
                strict=True,
            )
        ],
        _over_processes("vllm", "gpu_prefix_cache_hit_rate", "avg"),
        _over_schedulers("cache_hit_rate", "avg"),
    ),
    _record("draft_tokens_total", _over_processes("vllm", "spec_decode_num_draft_tokens_total")),
    _record("accepted_tokens_total", _over_processes("vllm", "spec_decode_num_accepted_tokens_total")),
    _record(
        "draft_acceptance_ratio",
        ["rate(rl_engine:accepted_tokens_total[5m]) / (rate(rl_engine:draft_tokens_total[5m]) > 0)"],
        _over_schedulers("spec_accept_rate", "avg"),
    ),
    _histogram("first_token_seconds", "time_to_first_token_seconds", "time_to_first_token_seconds"),
    _histogram("inter_token_seconds", *["inter_token_latency_seconds time_per_output_token_seconds"] * 2),
    _histogram("request_seconds", "e2e_request_latency_seconds", "e2e_request_latency_seconds"),
    _histogram("queue_seconds", "request_queue_time_seconds", scheduler="queue_time_seconds"),
    _histogram("prefill_seconds", "request_prefill_time_seconds"),
    _histogram("decode_seconds", "request_decode_time_seconds"),
    _histogram("prompt_length", "request_prompt_tokens", "prompt_tokens_histogram"),
    _histogram("response_length", "request_generation_tokens", "generation_tokens_histogram"),
    # It feeds on itself, and so lasts from an engine's first metrics until the engine is no longer a target.
    _record("has_reported", ["rl_engine:requests_running * 0 + 1", f"(rl_engine:has_reported and on ({_ENGINE}) up)"]),
]

_ALERTS = [
    AlertRule(
        "engine_down",
        "critical",
        lines("rl_engine:has_reported", f"and on ({_ENGINE}) (up == 0)", f"and on (run) {RUNNING}"),
        "3m",
        f"{_NAMED} has not answered for 3 minutes, and the run is still going.",
    ),
    AlertRule(
        "engine_stuck",
        "critical",
        lines(
            "rl_engine:requests_waiting > 0",
            # SGLang counts a request's tokens when it ends. Until then, only its cache shows that it works.
            "unless changes(rl_engine:generation_tokens_total[5m]) > 0",
            "unless changes(rl_engine:cache_usage_ratio[5m]) > 0",
            "unless rl_engine:asleep == 1",
            f'unless on (run) rl_open_phases{{phase=~"{_TRAINER_PHASES}"}}',
            "unless on (run) changes(rl_step[5m]) > 0",
            f"and on (run) {RUNNING}",
        ),
        "10m",
        f"{_NAMED} has {{{{ $value }}}} requests waiting, and has generated no token for 10 minutes.",
    ),
    AlertRule(
        "engine_cache_full",
        "warning",
        lines(
            # A large batch fills the cache in every generation. That is trouble only when much work is done twice.
            "increase(rl_engine:preemptions_total[30m]) > 100",
            "unless increase(rl_engine:preemptions_total[30m]) < 0.5 * increase(rl_engine:requests_total[30m])",
            "and max_over_time(rl_engine:cache_usage_ratio[30m]) > 0.9",
            f"and on (run) {RUNNING}",
        ),
        "15m",
        f'The cache of {_NAMED} is full: it preempted {{{{ $value | printf "%.0f" }}}} requests in 30 minutes, '
        "at least one for every two that finished.",
    ),
]

RULES: list[Rule] = [*_VOCABULARY, *_ALERTS]
