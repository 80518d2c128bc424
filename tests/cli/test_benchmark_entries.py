from benchmarks import interfaces
from benchmarks.scaling import commands, pages, routes


def test_every_command_route_and_page_is_benchmarked():
    assert interfaces.without_entry() == []


def test_one_without_an_entry_is_named(monkeypatch):
    left_out = ["/lab", "GET /api/v1/runs", "POST /grafana/api/v1/series", "profile memory"]
    for part in (commands, pages, routes):
        monkeypatch.setattr(part, "ENTRIES", [each for each in part.ENTRIES if each.covers not in left_out])
    assert interfaces.without_entry() == left_out
