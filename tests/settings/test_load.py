import stat

import pytest

from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.home import Home
from rlmonitor.settings.load import load_settings


def home_with(content):
    home = Home()
    home.create()
    home.config.write_bytes(content if isinstance(content, bytes) else content.encode())
    return home


def test_flags_override_variables_which_override_the_file(monkeypatch):
    home = home_with("port: 1\nhost: file\nalerts:\n  stall:\n    factor: 9\n    min_seconds: 1\n")
    monkeypatch.setenv("RLMONITOR_PORT", "2")
    monkeypatch.setenv("RLMONITOR_ALERTS__STALL__MIN_SECONDS", "7.5")
    monkeypatch.setenv("RLMONITOR_ALERTS__NONFINITE__ENABLED", "false")
    settings = load_settings(home, port=3, host=None)
    assert (settings.port, settings.host, load_settings(home).port) == (3, "file", 2)
    assert (settings.alerts.stall.min_seconds, settings.alerts.stall.factor) == (7.5, 9)
    assert not settings.alerts.nonfinite.enabled


@pytest.mark.parametrize(
    "content",
    ["port: 9\r\n", "\ufeffport: 9", "port: 9".encode("utf-16"), "---\n# mine\n\nport: '9'\nalerts:\n", '{"port": 9}'],
)
def test_a_file_as_people_save_it(content):
    assert load_settings(home_with(content)).port == 9


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("alerts:\n  stall:\n    min_second: 3", "`alerts.stall.min_second`. Did you mean `alerts.stall.min_seconds`"),
        ("Port: 3", "Did you mean `port`"),
        ("alerts.stall.min_seconds: 3", "nested names, such as `alerts: {stall: {min_seconds: ...}}`"),
        ("port: many", "Expected `int`, got `str` - at `port`"),
        (
            "notify: {min_severity: Warning}",
            "`notify.min_severity` is 'Warning', and must be one of: critical, warning",
        ),
        ("port: 1\nport: 2", "line 2: `port` appears twice"),
        ("alerts:\n\tnotify: no", "line 2: not valid YAML"),
        ("port = 3", "expected lines of `name: value`"),
        ("url: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("host: caf\xe9".encode("latin-1"), "not UTF-8"),
    ],
)
def test_a_bad_file_gets_its_cause(content, complaint):
    with pytest.raises(BadInput, match=r"config\.yaml") as raised:
        load_settings(home_with(content))
    assert complaint in str(raised.value)


def test_what_kubernetes_sets_for_a_service_is_no_setting(monkeypatch):
    monkeypatch.setenv("RLMONITOR_PORT", "tcp://10.0.0.1:8642")
    monkeypatch.setenv("RLMONITOR_SERVICE_HOST", "10.0.0.1")
    assert load_settings(Home()).port == 8642


def test_the_token_is_made_once_for_its_owner_alone(monkeypatch):
    home = Home()
    assert home.token() == home.token()
    assert len(home.token()) >= 32
    assert stat.S_IMODE((home.root / "token").stat().st_mode) == 0o600
    assert stat.S_IMODE(home.root.stat().st_mode) == 0o700
    monkeypatch.setenv("RLMONITOR_TOKEN", "given\n")
    assert home.token() == "given"
