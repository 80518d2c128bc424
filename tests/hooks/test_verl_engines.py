"""The names and addresses that verl's vLLM and SGLang replicas give. Neither engine can start in a test."""

from tests.support.waiting import wait_until

LANES = {
    "replica_3": "replica_3",
    "rank_12": "rank_12",
    "vllm_server_3_0": "replica_3",
    "sglang_server_12_1": "replica_12",
    "vllm_server_prefill_3_1_0": "replica_3",
    "sglang_server_decode_3_1": "replica_3",
    "vllm_server_reward_3_0": "vllm_server_reward_3_0",
    "vllm_server_teacher_3_0_math": "vllm_server_teacher_3_0_math",
}
TRACING = f"""
    from rlmonitor.hooks.verl.patches.workers import _traced

    rlmonitor.init("toy", "lanes")
    for given in {[*LANES]}:
        with _traced(None, "generate", state_lane_id=given, given=given):
            pass
"""
PARTED_REPLICA = """
    from types import SimpleNamespace as Fields
    from rlmonitor.hooks.verl.patches.engines import _engines_start

    engines = [
        ("127.0.0.1:8001", {"replica": "0-prefill", "pd_role": "prefill", "pd_index": 0}),
        ("127.0.0.1:8002", {"replica": "0-decode0", "pd_role": "decode", "pd_index": 0}),
    ]
    manager = Fields(
        rollout_config=Fields(name="vllm", disable_log_stats=False),
        rollout_replicas=[Fields(get_metrics_server_endpoints=lambda: engines)],
    )
    rlmonitor.init("toy", "parted")
    with _engines_start(manager):
        pass
    wait_for("seen")
"""


def test_the_policys_engines_are_on_their_replicas_lanes(server, job):
    job(TRACING).wait()
    server.wait_for_state("toy/lanes", "finished")
    assert {each["attributes"]["given"]: each["lane"] for each in server.get("phases", run="toy/lanes")} == LANES


def test_prefill_and_decode_engines_are_each_scraped(server, job):
    script = job(PARTED_REPLICA)
    wait_until(lambda: len(server.get("targets")) == 2)
    assert {each["labels"]["replica"]: each["targets"] for each in server.get("targets")} == {
        "0-prefill": ["127.0.0.1:8001"],
        "0-decode0": ["127.0.0.1:8002"],
    }
    script.allow("seen")
    script.wait()
