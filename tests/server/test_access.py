import re

import httpx

from tests.support.uploads import Feed, posting_to


def test_no_data_route_answers_without_the_token(server):
    Feed(posting_to(server))
    paths = server.http.get("/openapi.json").json()["paths"]
    closed = [
        (method, path) for path, methods in paths.items() for method in methods if path not in ("/healthz", "/login")
    ]
    assert {("get", "/metrics"), ("post", "/api/v1/ingest"), ("get", "/api/v1/series")} <= set(closed)
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}):
        with httpx.Client(base_url=server.url, headers=headers, trust_env=False) as stranger:
            for method, path in [*closed, ("get", "/openapi.json")]:
                if not path.startswith("/static/"):
                    response = stranger.request(
                        method, re.sub(r"{.*?}", "x", path), params={"run": "test/run", "token": "wrong"}
                    )
                    assert response.status_code == 401 or "login" in response.headers["location"], path
            assert stranger.get("/healthz").status_code == 200


def test_the_link_sets_a_cookie_that_reads_but_does_not_write_for_other_pages(server):
    Feed(posting_to(server))
    with httpx.Client(base_url=server.url, trust_env=False, follow_redirects=True) as browser:
        response = browser.get("/api/v1/runs", params={"token": server.token})
        assert response.json()[0]["run"] == "test/run"
        assert server.token not in f"{response.url} {dict(browser.cookies)}"
        assert browser.delete("/api/v1/runs", params={"run": "test/run", "force": True}).status_code == 401
    assert server.token not in server.log
