import os
from pathlib import Path

import pytest

from benchmarks.alert_quality import read_corpus, score


@pytest.mark.skipif("RL_CORPUS" not in os.environ, reason="RL_CORPUS names no folder of labelled logs")
def test_every_failure_is_caught_in_time_and_no_healthy_run_pages():
    cases = read_corpus(Path(os.environ["RL_CORPUS"]))
    assert score(cases, lambda case: case.log.rows) == (sum(case.failed for case in cases), 0)
