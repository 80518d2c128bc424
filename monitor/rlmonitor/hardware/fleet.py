"""One sampler actor on each node of a Ray job. The collector actor owns them, so they die with it."""

import os
import queue
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rlmonitor.hardware.sampler import Deliver, Sampler
from rlmonitor.schema.hardware import Reading
from rlmonitor.schema.records import Job

_WAITING_READINGS = 720
_RESTART_SECONDS = (2, 300)  # the first pause after a death, and the longest
_VACATED_SECONDS = 600  # after which a node that the job has left is free for Ray to scale away


class RlmonitorSampler:
    """Named for Ray's dashboard and logs."""

    def __init__(self, job: Job, interval: float) -> None:
        for variable in ("CUDA_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES"):
            if os.environ.get(variable) == "":  # Ray's way to hide devices from an actor that reserves none
                del os.environ[variable]
        self._waiting: queue.Queue[Reading] = queue.Queue(_WAITING_READINGS)
        sampler = Sampler(job, interval, lambda reading, _: self._waiting.put(reading))
        threading.Thread(target=sampler.run, name="rlmonitor-sampler", daemon=True).start()

    def next_reading(self) -> tuple[Reading, int]:
        return self._waiting.get(), time.time_ns()


@dataclass
class _Post:
    heard: float  # when one of the job's processes last reported from the node
    actor: Any = None
    call: Any = None
    restart_after: float = 0
    pause: float = _RESTART_SECONDS[0]


class Fleet:
    def __init__(self, job: Job, interval: float, deliver: Deliver) -> None:
        self._job, self._interval, self._deliver = job, interval, deliver
        self._posts: dict[str, _Post] = {}
        self._stopped = threading.Event()

    def hear_from(self, node: str) -> None:
        self._posts.setdefault(node, _Post(0)).heard = time.monotonic()

    def run(self) -> None:
        while not self._stopped.is_set():
            try:
                self._collect()
            except Exception:  # Ray is in trouble, and may recover
                self._stopped.wait(_RESTART_SECONDS[0])
        for post in list(self._posts.values()):
            with suppress(Exception):
                self._dismiss(post)

    def stop(self) -> None:
        self._stopped.set()

    def _collect(self) -> None:
        now = time.monotonic()
        for node, post in list(self._posts.items()):
            if now - post.heard > _VACATED_SECONDS:
                self._dismiss(post)
            elif post.actor is None and post.heard > post.restart_after:  # so a dead node gets no new one
                placement = NodeAffinitySchedulingStrategy(node, soft=False)
                actor_class = _ACTOR_CLASS.options(num_cpus=0, enable_task_events=False, scheduling_strategy=placement)
                post.actor = actor_class.remote(self._job, self._interval)
            if post.actor is not None and post.call is None:
                post.call = post.actor.next_reading.remote()
        calls = {post.call: post for post in list(self._posts.values()) if post.call is not None}
        if not calls:
            self._stopped.wait(0.25)
        for call in ray.wait(list(calls), timeout=1)[0] if calls else ():
            self._receive(calls[call])

    def _receive(self, post: _Post) -> None:
        call, post.call = post.call, None
        try:
            reading, their_now_ns = ray.get(call)
        except ray.exceptions.RayError:
            post.restart_after, post.pause = time.monotonic() + post.pause, min(2 * post.pause, _RESTART_SECONDS[1])
            self._dismiss(post)
        else:
            post.pause = _RESTART_SECONDS[0]
            self._deliver(reading, their_now_ns)

    def _dismiss(self, post: _Post) -> None:
        actor, post.actor, post.call = post.actor, None, None
        if actor is not None:
            ray.kill(actor)


_ACTOR_CLASS: Any = ray.remote(RlmonitorSampler)
