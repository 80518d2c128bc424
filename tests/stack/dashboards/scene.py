"""A stack with something for every panel: a live job, a finished run, engines, a queue and exporters."""

import json
import socket
import time
from contextlib import ExitStack, contextmanager

from rlmonitor.schema.hardware import DEVICE_QUANTITIES, HOST_QUANTITIES, DeviceReading, Reading
from rlmonitor.schema.signals import SIGNALS
from tests.stack.rules import scrapes
from tests.support.jobs import Script
from tests.support.made_runs import MadeRun
from tests.support.stack import Stack

LIVE = """o'neil/a "b" \\n `c` $run (1+1)|{{é}}&#"""
ENDED = "team/baseline"
ODD_KEY = 'a "key" \\d+'
VERL_KEYS = """
    critic/score/max critic/rewards/mean critic/advantages/mean critic/returns/mean critic/vf_loss
    val-core/openai/gsm8k/acc/mean@1 val-aux/openai/gsm8k/reward/mean@1 response/aborted_ratio global_seqlen/max
    rollout_corr/ppl_ratio rollout_corr/k3_kl rollout_corr/training_ppl timing_s/gen timing_per_token_ms/gen
    perf/total_num_tokens training/epoch rollouts/component/format/mean rollouts/source/gsm8k/reward_mean
    rollouts/source/gsm8k/reward_std
""".split()  # noqa: SIM905

_JOB = """
import contextlib, json
given = json.loads(os.environ["GIVEN"])
rules = [{"key": "loud", "above": 0, "severity": each, "name": f"too_loud_{each}"} for each in ("warning", "critical")]
rlmonitor.init(*given["run"].split("/", 1), total_steps=1000, alerts={"rules": rules})
for replica, (job, address) in enumerate(given["targets"]):
    rlmonitor.add_target(address, job=job, **({} if job == "transfer_queue" else {"replica": replica}))
rlmonitor.log({"note": "no number"}, step=0)
with rlmonitor.phase("waiting_for_ever", lane="agent_0"):
    for step in range(1, 1000):
        with rlmonitor.phase("step", lane="driver"):
            with rlmonitor.phase("gen"), rlmonitor.phase("vllm_generate", lane="replica_0"):
                time.sleep(0.3)
            with rlmonitor.phase("update_actor"), rlmonitor.phase("actor_update", lane="rank_0"):
                time.sleep(0.1)
            with contextlib.suppress(ValueError), rlmonitor.phase("tool_call", lane="agent_1"):
                raise ValueError
        rlmonitor.count("tool_calls", tool="search")
        rlmonitor.log(dict.fromkeys(given["keys"], 0.5 + step / 10_000), step=step)
"""


def _local_dcgm(seconds):
    return scrapes.dcgm(seconds).replace("gpu-1", socket.gethostname())


def _send_ended_run(stack):
    run = MadeRun(stack, ENDED, seconds_ago=10)
    run.log([1, 2, 4], [1, 2, 3], {"reward": [0.1, 0.2, 0.4]})
    device = DeviceReading("0", "nvidia", dict.fromkeys(DEVICE_QUANTITIES, 1.0))
    run.send(readings=[Reading("gpu-2", time.time_ns(), 600, dict.fromkeys(HOST_QUANTITIES, 1.0), [device])])
    run.end()


@contextmanager
def running(folder):
    with ExitStack() as held:
        exporters = {
            f"RLMONITOR_STACK__EXPORTERS__{name}": json.dumps([held.enter_context(scrapes.serving(page))])
            for name, page in (("DCGM", _local_dcgm), ("NPU", scrapes.npu), ("NODE", scrapes.node))
        }
        engines = ("vllm", "sglang", "transfer_queue")
        given = {
            "run": LIVE,
            "targets": [(job, held.enter_context(scrapes.serving(getattr(scrapes, job)))) for job in engines],
            "keys": list({*(signal.keys[0] for signal in SIGNALS.values()), *VERL_KEYS, ODD_KEY, "loud"}),
        }
        stack = held.enter_context(Stack(folder / "home", **exporters))
        environment = {"GIVEN": json.dumps(given), "RLMONITOR_STRICT": "0", "RLMONITOR_HOME": str(folder / "job")}
        held.callback(Script(folder, _JOB, (), stack.job_environment | environment).kill)
        _send_ended_run(stack)
        stack.wait_for("count(count_over_time(rl_engine:generation_tokens_total[1m]) >= 4) == 2", 120)
        stack.wait_for("count_over_time(rl_step[1m]) > 10 and changes(rl_step[1m]) > 0 and on () rl_alert_firing")
        stack.wait_for("rate(tq_controller_request_total[10s]) and on () rl_device_xid_errors_total")
        yield stack
