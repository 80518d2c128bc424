from tests.support.server import Server
from tests.support.steady_job import STEADY_JOB, assert_complete, stored_step
from tests.support.waiting import wait_until


def test_under_the_store(small_disk, job, tmp_path):
    server = Server(small_disk.path / "home")
    server.log_path = tmp_path / "server.log"
    with server:
        script = job(STEADY_JOB, **server.job_environment)
        wait_until(lambda: stored_step(server))
        small_disk.fill()
        wait_until(
            lambda: 'rlmonitor_ingest_requests_total{outcome="failed"} 0.0' not in server.http.get("/metrics").text
        )
        wait_until(lambda: "Can't store what jobs send" in server.log)
        assert server.run("steady/run")["state"] == "running"
        small_disk.free()
        script.allow("end")
        assert_complete(server, script.wait())


def test_under_the_spool_with_the_server_down_as_well(small_disk, remote, job):
    remote.start()
    script = job(STEADY_JOB, RLMONITOR_HOME=str(small_disk.path / "home"), **remote.job_environment)
    wait_until(lambda: stored_step(remote))
    small_disk.fill()
    wait_until(lambda: "can't write to the spool" in script.output or small_disk.fill())
    seen = stored_step(remote)
    wait_until(lambda: stored_step(remote) > seen + 200)
    remote.kill()
    remote.start()
    script.allow("end")
    output = script.wait()
    assert output.count("can't write to the spool") == 1
    assert_complete(remote, output)
