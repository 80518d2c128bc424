"""A run's page as one file that opens offline."""

from collections.abc import Callable, Mapping

import numpy as np

from rlmonitor.store.series import Series
from rlmonitor.views.curves import curve
from rlmonitor.views.overview import Overview
from rlmonitor.web.render import render_offline
from rlmonitor.web.runbooks import runbooks

_POINTS_IN_ALL = 200_000
_LEAST_POINTS, _MOST_POINTS = 50, 4_000
_STEPS_AROUND_AN_ALERT = 100
_DETAILED_ALERTS = 20


def render_report(overview: Overview, series_of: Callable[[str], Series], replies: Mapping[str, object]) -> str:
    """`replies` stand in for the server's, by their paths under /api/v1/."""
    alerts = overview.alerts
    main = {line.key for panel in overview.panels for line in panel.lines}
    main |= {key for alert in alerts for key in [*alert.keys, *(move.key for move in alert.moved)]}
    fired = np.array([alert.step for alert in alerts[-_DETAILED_ALERTS:] if alert.step is not None], np.int64)
    evidence = (fired[:, None] + np.arange(-_STEPS_AROUND_AN_ALERT, _STEPS_AROUND_AN_ALERT)).ravel()
    points = max(_LEAST_POINTS, min(_MOST_POINTS, _POINTS_IN_ALL // max(1, len(overview.keys))))
    curves = {
        key: curve(series_of(key), _MOST_POINTS, evidence) if key in main else curve(series_of(key), points)
        for key in overview.keys
    }
    guides = {alert.name: runbooks()[alert.name] for alert in alerts if alert.name in runbooks()}
    data = {"overview": overview, "curves": curves, "runbooks": guides, **replies}
    return render_offline("pages/report.js" if data.get("rollouts") else "pages/run.js", overview.summary.run, data)
