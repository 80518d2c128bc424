"""Alerts through real Prometheus and Alertmanager, in both directions."""

from tests.stack.stand_ins import configure
from tests.support.receiver import Receiver
from tests.support.stack import Stack
from tests.support.uploads import Feed, posting_to
from tests.support.waiting import wait_until


def test_ours_are_forwarded_and_never_come_back_and_prometheuss_own_do(home):
    with Receiver() as receiver:
        site = {"name": "site", "webhook_configs": [{"url": f"http://{receiver.address}/site"}]}
        configure(
            home,
            notify={"webhooks": f"http://{receiver.address}/ours", "min_severity": "warning"},
            stack={
                "alertmanager": {
                    "receivers": [site],
                    "routes": [{"receiver": "site", "group_wait": "1s", "group_by": ["..."]}],
                }
            },
        )

        def at_site():
            return {
                (each["labels"]["alertname"], each["labels"].get("alert"), each["labels"].get("run"))
                for body in receiver.bodies("/site")
                for each in body["alerts"]
            }

        def delivered():
            return [body["name"] for body in receiver.bodies("/ours") if body["run"] == "test/run"]

        with Stack(home) as stack:
            wait_until(lambda: stack.prometheus("alertmanagers")["activeAlertmanagers"])
            Feed(posting_to(stack), "old/log", live=False).collapse()
            feed = Feed(posting_to(stack))
            feed.collapse()
            wait_until(lambda: ("RlmonitorAlert", "reward_collapse", "test/run") in at_site())
            feed.send(dropped={"spool_full": 5})
            assert stack.wait_for_alert("test/run", "records_dropped")["source"] == "prometheus"
            wait_until(lambda: "records_dropped" in delivered())
            assert (
                delivered()
                == [each["name"] for each in stack.alerts("test/run")]
                == ["reward_collapse", "records_dropped"]
            )
            assert not any(run == "old/log" or alert == "records_dropped" for _, alert, run in at_site())
