"""How a rollout's objective was computed, and the reward lab."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from rlmonitor.objectives.algorithms import load_algorithms
from rlmonitor.objectives.lab import EXAMPLE, LabTable, compare
from rlmonitor.server.bodies import json_body, take_json
from rlmonitor.server.replies import Json, RolloutId, RunParameter, TheMonitor
from rlmonitor.views.objectives import LabStart, StoredGroup, read_group

router = APIRouter(prefix="/api/v1", tags=["objectives"])


def _group(run: RunParameter, id: RolloutId, monitor: TheMonitor) -> StoredGroup:
    with monitor.read(run) as database:
        return read_group(database, id, load_algorithms(monitor.home), token_texts=False)


TheGroup = Annotated[StoredGroup, Depends(_group)]
AlgorithmId = Annotated[str | None, Query(description="By default, the run's own")]
Ratio = Annotated[float | None, Query(description="In place of the recorded ratio, or of 1")]


@router.get("/objective")
def objective(
    id: RolloutId, group: TheGroup, position: int = 0, algorithm: AlgorithmId = None, ratio: Ratio = None
) -> Json:
    """The formula cards of the token at `position`, counted from 0."""
    return Json(group.cards(id, position, algorithm, ratio))


@router.get("/objective/tokens")
def token_figures(id: RolloutId, group: TheGroup, algorithm: AlgorithmId = None, ratio: Ratio = None) -> Json:
    """Each token's log-probability, advantage, KL, sampler's gap and objective, and the algorithms on offer."""
    return Json(group.colours(id, algorithm, ratio))


@router.get("/lab/example")
def lab_example() -> Json:
    return Json(LabStart(table=EXAMPLE))


@router.get("/lab/group")
def lab_group(group: TheGroup) -> Json:
    """The reward components of a rollout's group, as the lab's table."""
    return Json(group.lab())


@router.post("/lab", openapi_extra=json_body(LabTable))
async def lab(request: Request) -> Json:
    """What GRPO and GDPO make of a table. Nothing is stored."""
    return Json(await take_json(request, LabTable, compare, is_costly=True))
