import json

import pytest

from tests.support.receiver import Receiver
from tests.support.server import Server
from tests.support.uploads import Feed, posting_to
from tests.support.waiting import wait_until


@pytest.fixture
def receiver(home):
    with Receiver() as started:
        home.mkdir()
        (home / "config.yaml").write_text(f"""
            notify:
              urls: [json://{started.address}/chat-secret]
              webhooks: http://{started.address}/hook-secret
              heartbeat_url: http://{started.address}/beat
        """)
        yield started


def hooks(receiver):
    return [(body["run"], body["name"], body["status"]) for body in receiver.bodies("/hook-secret")]


def test_an_alert_is_delivered_once_through_an_outage_and_restarts(home, receiver):
    with Server(home) as server:
        wait_until(lambda: receiver.bodies("/beat"))
        receiver.status = 500
        feed = Feed(posting_to(server))
        feed.collapse()
        wait_until(lambda: receiver.refused >= 4)
        server.kill()
        receiver.status = 200
        server.start()
        wait_until(lambda: "rlmonitor_notifications_pending 0.0" in server.http.get("/metrics").text)
        server.kill()
        server.start()
        feed.log((step, {"reward": 0.8 + step % 3 / 100}) for step in range(81, 200))
        wait_until(lambda: len(hooks(receiver)) >= 2 and len(receiver.bodies("/chat-secret")) >= 2)
    assert hooks(receiver) == [("test/run", "reward_collapse", status) for status in ("firing", "resolved")]
    fired, over = receiver.bodies("/chat-secret")
    assert (fired["title"], over["type"]) == ("CRITICAL reward_collapse in test/run", "success")
    assert "Last healthy step: 60" in fired["message"]
    assert f"{server.url}/alert?run=test%2Frun&id=" in fired["message"]
    assert "-secret" not in server.log
    assert b"-secret" not in server.home.office.read_bytes()


def test_what_pages_nobody(home, receiver, cli):
    with Server(home) as server:
        post = posting_to(server)
        Feed(post, "quiet/old-log", live=False).collapse()
        Feed(post, "quiet/asked", alerts={"notify": False}).collapse()
        Feed(post, "quiet/interrupted").end(130)
        silenced = Feed(post, "quiet/silenced")
        cli("silence", "quiet/silenced", "reward_collapse", "--hours", 1)
        silenced.collapse()
        wait_until(lambda: "in quiet/silenced" in server.log)
        Feed(post, "loud/crash").end(1)
        wait_until(lambda: hooks(receiver))
        assert hooks(receiver) == [("loud/crash", "run_failed", "firing")]
        assert server.http.get("/metrics").text.count('rl_alert_muted{alert="reward_collapse"') == 3
        assert server.alerts("quiet/silenced", "reward_collapse")[0]["silenced"]
        cli("silence", "quiet/silenced", "reward_collapse", "--lift")
        assert not server.alerts("quiet/silenced", "reward_collapse")[0]["silenced"]


def test_alerts_from_alertmanager_join_the_list_once_and_ours_do_not_come_back(home, receiver):
    def webhook(status):
        labels = [
            {"alertname": "engine_down", "run": "test/run"},
            {"alertname": "disk"},
            {"alertname": "RlmonitorAlert"},
        ]
        alerts = [{"status": status, "labels": {**each, "severity": "critical"}} for each in labels]
        server.http.post("/api/v1/alertmanager", content=json.dumps({"alerts": alerts})).raise_for_status()

    with Server(home) as server:
        Feed(posting_to(server))
        webhook("firing")
        webhook("firing")
        assert sorted((each["run"], each["name"]) for each in server.get("alerts")) == [
            ("", "disk"),
            ("test/run", "engine_down"),
        ]
        assert "engine_down" not in server.http.get("/metrics").text
        webhook("resolved")
        assert server.get("alerts") == []
        wait_until(lambda: len(hooks(receiver)) >= 4)
    assert len(set(hooks(receiver))) == len(hooks(receiver)) == 4


def test_the_test_command(receiver, cli):
    assert cli("notify", "test").count("sent ") == 2
    assert len(receiver.requests) == 2
    receiver.status = 404
    said = cli("notify", "test", status=1)
    assert "entry 1 of notify.webhooks: it answered 404" in said
    assert "-secret" not in said
    assert "entry 1 of notify.urls is no URL" in cli("up", status=2, RLMONITOR_NOTIFY__URLS="nonsense://secret")
