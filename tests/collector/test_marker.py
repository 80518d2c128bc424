import os
import time

from rlmonitor.collector import marker


def test_the_sweep_takes_only_old_markers_whatever_the_sweepers_clock_says(tmp_path, monkeypatch):
    monkeypatch.setattr(marker, "_FOLDER", tmp_path)
    marker.create_marker("old")
    os.utime(next(tmp_path.iterdir()), (0, 0))
    for process in ("living", "sweeper"):
        marker.create_marker(process)
    tomorrow = time.time() + 86400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    marker.remove_old_markers("sweeper")
    assert (marker.was_in_phase("old"), marker.was_in_phase("living")) == (None, False)
