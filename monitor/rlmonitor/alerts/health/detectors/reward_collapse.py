"""Reward that falls well below the best level that it has held, suddenly or slowly."""

from math import inf, log
from statistics import fmean, median

from rlmonitor.alerts.health.changes import change_index, surprise
from rlmonitor.alerts.health.detector import SeriesDetector
from rlmonitor.alerts.health.drops import Drop, DropMeter
from rlmonitor.alerts.health.moves import describe, find_moves
from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.shifts import Shift, find_shifts
from rlmonitor.alerts.health.splits import YOUNG_ROWS, split_drops
from rlmonitor.alerts.health.state import RunState
from rlmonitor.schema.signals import SIGNALS

_MOST_EVIDENCE = 2  # from other signals: with this much, a third of the usual score is enough
_WARNED_EVIDENCE = 0.5  # from instability that began long before the drop
_SPLIT_SHARE = 0.8  # of the usual score, with the most evidence. With half as much, all of it is needed.
_PINNED_ROWS = 5
_PINNED_SURPRISE = 18  # a chance of one in 60 million
_RECOVERY_ROWS = 12


class RewardCollapse(SeriesDetector):
    name = "reward_collapse"
    signals = ("reward",)

    def __init__(self, run: RunState, series: Series) -> None:
        super().__init__(run, series)
        self.settings = run.settings.reward_collapse
        self.meter = self._new_meter(series.values, inf)  # a key that takes over from another has a history
        self.pinned_rows = 0  # that have had the same reward
        self.drop = Drop(0, 0.0, 0.0, 0.0)  # the one that fired, at its deepest
        self.fired_at = 0  # a count of rows

    def judge(self) -> None:
        values = self.series.values
        self.pinned_rows = self.pinned_rows + 1 if len(values) > 1 and values[-1] == values[-2] else 1
        if self.alert:
            self._follow()
            return
        if drop := self._find_drop() or self._find_young_drop() or self._find_pinned():
            self._page(drop)

    def _shifts(self, rows: int) -> list[Shift]:
        return find_shifts(self.run, self.series.steps[-rows])

    def _evidence(self, rows: int) -> float:
        warned = _WARNED_EVIDENCE if ("instability", "") in self.run.firing else 0
        return min(max(sum(shift.evidence for shift in self._shifts(rows)), warned), _MOST_EVIDENCE)

    def _find_drop(self) -> Drop | None:
        for drop in self.meter.add(self.series.values[-1]):
            evidence = self._evidence(drop.rows)
            # A longer run has more chances at an unlucky stretch.
            needed = self.settings.score + log(max(self.meter.count / 30, 1)) / 4
            if drop.score * (1 + evidence) > needed and (evidence == _MOST_EVIDENCE or self._matters(drop)):
                return drop
        return None

    def _find_young_drop(self) -> Drop | None:
        """So few rows prove nothing alone: other signals must have broken too, or the reward must have stuck."""
        if self.series.count > YOUNG_ROWS or self.fired_at:
            return None
        score = self.settings.score
        for drop in split_drops(self.series.values):
            if drop.score > _SPLIT_SHARE * score and self.meter.is_large(drop.before, drop.after):
                evidence = self._evidence(drop.rows)
                if evidence == _MOST_EVIDENCE:
                    return drop
                stuck = self.pinned_rows >= _PINNED_ROWS and drop.score > 2 * score
                if (stuck or (evidence >= _MOST_EVIDENCE / 2 and drop.score > score)) and self._matters(drop):
                    return drop
        return None

    def _new_meter(self, history: list[float], worst: float) -> DropMeter:
        meter = DropMeter(self.settings.share, self.settings.score / (1 + _MOST_EVIDENCE), worst)
        for value in history:
            meter.add(value)
        return meter

    def _matters(self, drop: Drop) -> bool:
        """A large batch makes a tiny drift certain. The rewards within a step say what size of change counts."""
        signals, depth = self.run.signals, drop.before - drop.after
        if (within := signals.get("reward_std")) and within.values:
            return depth > 0.25 * within.mean(2 * drop.rows)
        if (lowest := signals.get("lowest_reward")) and lowest.values:
            return depth > 0.1 * (drop.before - lowest.median(2 * drop.rows))
        return True

    def _find_pinned(self) -> Drop | None:
        """A noisy reward that sticks at one low value has collapsed well before its mean can prove it."""
        rows, floor = self.pinned_rows, self.series.values[-1]
        if not _PINNED_ROWS <= rows <= 200 or rows % (1 + rows // 16):
            return None
        earlier = self.series.values[-rows - 200 : -rows]
        if len(earlier) < _PINNED_ROWS or not self.meter.is_large(before := fmean(earlier), floor):
            return None
        if surprise([value <= floor for value in earlier], rows - 1) * (1 + self._evidence(rows)) < _PINNED_SURPRISE:
            return None
        drop = Drop(rows, before, floor, 0.0)
        return drop if self._matters(drop) else None

    def _page(self, drop: Drop) -> None:
        series, shifts = self.series, self._shifts(drop.rows)
        recent = series.values[-max(8 * drop.rows, 100) :]
        onset = change_index(recent, drop.before, drop.after)
        # The best stretch was a lucky one: the rows just before the onset say better what was lost.
        if onset >= 3 and (usual := fmean(recent[max(onset - 4 * drop.rows, 0) : onset])) > drop.after:
            drop = drop._replace(before=min(drop.before, max(usual, (drop.before + drop.after) / 2)))
            onset = change_index(recent, drop.before, drop.after)
        # In a run's first rows, every stretch includes some of the fall.
        if 2 <= onset <= drop.rows and (first := median(recent[:onset])) > drop.before:
            drop = drop._replace(before=first)
            onset = change_index(recent, drop.before, drop.after)
        onset_step = series.steps[onset - len(recent)]
        summary = f"Reward fell from {drop.before:.3g} to {drop.after:.3g} since step {onset_step}"
        strengths = {shift.series.key: shift.evidence for shift in shifts}
        shifted = [shift.series for shift in shifts]
        moves = [move for move in find_moves(self.run, onset_step, shifted) if SIGNALS[move.signal].group != "reward"]
        if named := sorted(moves, key=lambda move: -strengths.get(move.key, 0))[:2]:
            summary += ", while " + " and ".join(describe(move.signal, move.before, move.after) for move in named)
        self.drop, self.fired_at = drop, series.count
        self.fire(
            f"{summary}.", [series, *shifted], onset_step, "critical", shifted, before=drop.before, after=drop.after
        )

    def _follow(self) -> None:
        drop, series = self.drop, self.series
        rows = max(drop.rows, _RECOVERY_ROWS)
        if series.count - self.fired_at < rows:
            return
        level = series.mean(rows)
        if level < drop.after:
            self.drop = drop._replace(after=level)
        elif drop.before - level < self.settings.share * (drop.before - drop.after):
            self.meter = self._new_meter(series.values[-rows:], drop.after)  # the fall must not count as noise
            self.resolve()
