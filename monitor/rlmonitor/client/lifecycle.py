"""What a sender does at the start and the end of a run."""

import shlex
import time
from dataclasses import replace
from pathlib import Path

from rlmonitor.client import guard, ray_state
from rlmonitor.client.identity import default_lane
from rlmonitor.client.sender import Sender
from rlmonitor.collector.marker import remove_marker
from rlmonitor.schema.records import End, Heartbeat, Job, Start
from rlmonitor.schema.wire import Priority

_POLL_SECONDS = 0.02
_ROLE_SECONDS = 30
_NEWCOMER_SECONDS = 1.2  # for a worker whose first call came just now to reach the actor
_ENDING_PATIENCE_SECONDS = 4  # Ray may be going down with the job


def begin(sender: Sender, job: Job, start: Start) -> None:
    """A Ray worker may be repeating its job's `init`. It then joins that attempt, and leads only with a lower rank."""
    if ray_state.in_worker() and _await_actor(sender, time.monotonic() + _ROLE_SECONDS):
        founded = sender.route.link.job if sender.route.link else None
        if founded is not None and founded.id != job.id:
            sender.route.join(founded, founder=job.rank < founded.rank)
            sender.describe_as(leader=job.rank < founded.rank, lane=default_lane(leader=False, forked=False))
    if sender.packer.process.leader:
        present = Heartbeat(time_ns=sender.clock.now_ns())
        sender.outbox.add(sender.packer.parcel(Priority.LIFECYCLE, start=start, heartbeat=present))


def hand_over(sender: Sender, deadline: float) -> None:
    """For a process that does not end the run: waits until the collector has all that it has recorded."""
    _await_rollouts(sender, deadline)
    sender.pack(heartbeat=True)
    while sender.outbox and time.monotonic() < deadline:
        if not sender.flush():
            time.sleep(_POLL_SECONDS)


def say_goodbye(sender: Sender, deadline: float) -> None:
    """Ray is dismissing this worker."""
    _await_rollouts(sender, deadline)
    sender.pack(leaving=not sender.greeting.leader)  # a leader that goes without ending its run must be missed
    while sender.outbox and time.monotonic() < deadline:
        if not sender.flush() and not sender.route.post_to_starting_actor(sender.greeting):
            time.sleep(_POLL_SECONDS)
    sender.stop()
    sender.route.close()  # Ray keeps a worker alive while it holds a reference
    sender.leave_on_disk()


def leave_ray(sender: Sender, deadline: float) -> None:
    """Ray is about to be shut down, and the run goes on without it."""
    if sender.route.founder:
        _await_rollouts(sender, deadline)
        _gather(sender, deadline)
        _await_storage(sender, deadline)
    elif sender.route.link is not None and sender.route.link.job is not None:
        hand_over(sender, deadline)
    sender.route.leave_ray()


def end_run(sender: Sender, end: End | None, deadline: float) -> None:
    """Without an `end`, only this process is leaving."""
    _await_rollouts(sender, deadline)
    if end is not None:
        _gather(sender, (time.monotonic() + deadline) / 2)
    _pack_last(sender, end)
    stored = _await_storage(sender, deadline)
    sender.stop()
    if stored:  # otherwise the server may yet ask whether it died at work
        remove_marker(sender.greeting.sender)
    sender.route.close()
    abandon(sender, stored=stored)


def rescue(sender: Sender, end: End) -> None:
    """On the caller's thread, when the sender's is stuck past the deadline."""
    sender.stop()
    _pack_last(sender, end)
    abandon(sender)


def abandon(sender: Sender, *, stored: bool = False) -> None:
    """Leaves what is unsent on disk. The leader says where."""
    receipt, unsent = sender.receipt, bool(sender.outbox)
    if not sender.leave_on_disk():
        guard.tell(
            f"the last records are lost: the server does not answer, and {sender.outbox.spools} can't be written"
        )
    elif not stored and sender.packer.process.leader:
        spools = Path(receipt.spools) if receipt and not unsent else sender.outbox.spools
        known = guard.has_warned("token") or guard.has_warned("server")
        cause = f" ({receipt.trouble})" if receipt and receipt.trouble and not known else ""
        guard.tell(
            f"not all of the run has reached the server{cause}. The rest is safe in {spools}: `rlmonitor up` on this "
            f"home takes it in, or run `rlmonitor sync {shlex.quote(str(spools))}`."
        )


def _pack_last(sender: Sender, end: End | None) -> None:
    sender.pack(leaving=True)
    if end is not None:
        end.time_ns = sender.clock.now_ns()
        sender.outbox.add(sender.packer.parcel(Priority.LIFECYCLE, end=end))


def _await_rollouts(sender: Sender, deadline: float) -> None:
    sender.await_rollouts((time.monotonic() + deadline) / 2)


def _await_actor(sender: Sender, deadline: float) -> bool:
    while not sender.route.has_actor(sender.greeting):
        if sender.route.link is None or time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _gather(sender: Sender, deadline: float) -> None:
    """Asks the job's other processes for a last flush, and waits for them."""
    sender.patience = _ENDING_PATIENCE_SECONDS
    sender.pack()
    sender.flush()
    if not _await_actor(sender, deadline):
        sender.route.leave_ray()
        return
    earliest = time.monotonic() + _NEWCOMER_SECONDS
    while time.monotonic() < deadline:
        receipt = sender.flush(replace(sender.greeting, ending_run=True))
        if receipt and not receipt.senders_awaited and time.monotonic() > earliest:
            return
        time.sleep(5 * _POLL_SECONDS)


def _await_storage(sender: Sender, deadline: float) -> bool:
    troubled_since = None
    while (now := time.monotonic()) < deadline:
        receipt = sender.flush(replace(sender.greeting, ending_run=True))
        if receipt and sender.outbox:
            continue
        if receipt and receipt.stored:
            return True
        troubled_since = (troubled_since or now) if receipt and receipt.trouble else None
        if receipt and troubled_since and now - troubled_since >= receipt.patience:
            break
        time.sleep(_POLL_SECONDS)
    return False
