"""A stored rollout's objective, under the run's own algorithm or under another."""

from sqlite3 import Connection
from typing import Any, NamedTuple

from msgspec import Struct

from rlmonitor.objectives.algorithms import Algorithm, Catalogue
from rlmonitor.objectives.explain import Explanation, TokenArrays, explain, token_arrays
from rlmonitor.objectives.lab import LabTable, table_of, weights_behind
from rlmonitor.objectives.quantities import BatchSize
from rlmonitor.objectives.run_config import Picked, pick_algorithm
from rlmonitor.schema.rollouts import Rollout
from rlmonitor.store.attempts import read_attempts, read_config
from rlmonitor.store.rollouts.reader import Located, RolloutReader


class Offered(Struct):
    id: str
    name: str
    summary: str


class Colours(Struct, kw_only=True):
    arrays: TokenArrays
    algorithm: str
    own: str  # the run's algorithm
    algorithms: list[Offered]
    notes: list[str]  # on the choice of algorithm
    refused: list[str]  # each bad algorithm file, with its cause


class LabStart(Struct, kw_only=True):
    table: LabTable
    ids: list[int] = []  # of the rollouts in its rows
    step: int | None = None
    prompt: str = ""
    notes: list[str] = []


class StoredGroup(NamedTuple):
    members: list[Located]
    batch: BatchSize
    own: Picked
    catalogue: Catalogue

    @property
    def ids(self) -> list[int]:
        return [each.id for each in self.members]

    @property
    def rollouts(self) -> list[Rollout]:
        return [each.rollout for each in self.members]

    def colours(self, number: int, name: str | None = None, ratio: float | None = None) -> Colours:
        algorithm, is_own = self._chosen(name)
        comparing = f"For comparison, this is {algorithm.name} with its file's parameters, on the same rollouts."
        return Colours(
            arrays=token_arrays(self.rollouts, self.ids.index(number), algorithm, ratio=ratio, recorded=is_own),
            algorithm=algorithm.id,
            own=self.own.algorithm.id,
            algorithms=[Offered(each.id, each.name, each.summary) for each in self.catalogue.algorithms.values()],
            notes=self.own.notes if is_own else [comparing],
            refused=self.catalogue.refused,
        )

    def cards(self, number: int, token: int, name: str | None, ratio: float | None) -> Explanation:
        algorithm, is_own = self._chosen(name)
        member = self.ids.index(number)
        return explain(self.rollouts, member, token, algorithm, ratio=ratio, recorded=is_own, batch=self.batch)

    def lab(self) -> LabStart:
        first, notes = self.members[0], []
        table = table_of(self.rollouts, self.own.algorithm.parameters.weights)
        weights = weights_behind(table, [each.reward for each in self.rollouts])
        if weights is None:
            notes.append("With these weights, the components don't add up to the rewards that the run recorded.")
        elif weights != table.weights:
            table.weights = weights
            notes.append("These weights were worked out from the rewards that the run recorded.")
        if first.rollout.group_size > len(self.members):
            notes.append(f"Only {len(self.members)} of the group's {first.rollout.group_size} rollouts are stored.")
        return LabStart(table=table, ids=self.ids, step=first.step, prompt=first.rollout.prompt, notes=notes)

    def _chosen(self, name: str | None) -> tuple[Algorithm, bool]:
        if name is None or name == self.own.algorithm.id:
            return self.own.algorithm, True
        return self.catalogue.get(name), False


def read_group(database: Connection, number: int, catalogue: Catalogue, *, token_texts: bool) -> StoredGroup:
    """The group of the rollout with this id."""
    reader = RolloutReader(database, [])
    members = list(reader.read(reader.group_of(number), token_texts=token_texts))
    counts = reader.step_of(members[0])
    own = pick_algorithm(_config(database, members[0].attempt), catalogue)
    return StoredGroup(members, BatchSize(counts.total, counts.action_tokens), own, catalogue)


def _config(database: Connection, attempt: int) -> dict[str, Any]:
    """Imported rollouts bring none, and take the run's newest."""
    for each in (attempt, *(other.attempt for other in reversed(read_attempts(database)))):
        if config := read_config(database, each):
            return config
    return {}
