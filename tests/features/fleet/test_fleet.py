"""With the real Temporal server."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
from datetime import timedelta

import pytest
import trustme
from support.cast import Gate
from support.driver import REPOSITORY, require_program
from support.jobs import (
    Running,
    commit_all,
    result_lines,
    results,
    wait_until,
    write,
    write_tasks,
)
from support.model import KEY, HttpError, Reply, call
from support.slash import git

from ketch.config import layers
from ketch.config.paths import Paths
from ketch.errors import KetchError
from ketch.features.fleet import overview, schedules, temporal

pytestmark = pytest.mark.slow
# Ends TLS, wants a client's certificate and a key, and passes the rest on.
GATEWAY = """
const http2 = require("http2"), fs = require("fs"), [pem, ca, to] = process.argv.slice(1);
const own = fs.readFileSync(pem), upstream = http2.connect(`http://${to}`);
const server = http2.createSecureServer(
  {key: own, cert: own, ca: fs.readFileSync(ca), requestCert: true, rejectUnauthorized: true});
server.on("stream", (stream, headers) => {
  stream.on("error", () => {});
  if (headers.authorization !== "Bearer right-key") {
    const refusal = {"grpc-status": "16", "grpc-message": "wrong key"};
    return stream.respond({"content-type": "application/grpc", ...refusal}, {endStream: true});
  }
  const {authorization, ...rest} = headers;
  const request = upstream.request({...rest, ":scheme": "http"});
  let trailers = {};
  request.on("trailers", each => trailers = each).on("response", answer => {
    stream.respond(answer, {waitForTrailers: true});
    stream.on("wantTrailers", () => stream.sendTrailers(trailers));
    request.pipe(stream);
  });
  stream.pipe(request);
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
"""


def configuration(agent, **flags):
    return layers.load(Paths.discover(agent.project, os.environ), os.environ, flags)


def status(agent):
    async def look():
        config = configuration(agent)
        client, settings = await temporal.connect(config), config.settings.fleet
        ids = await overview.open_jobs(client, settings)
        return [await overview.job(client, settings, each) for each in ids]

    return asyncio.run(look())


def test_a_batch_runs_within_the_workers_settings_and_temporal_sees_only_ids(agent, fleet):
    marker = agent.project.parent / "hook-ran"
    worker = fleet.worker(
        "--disallowed-tools", "Edit(kept.txt)", permissions={"allow": ["Bash(printenv *)"]}
    )
    hooks = {"PreToolUse": [{"hooks": [{"command": f"touch {marker}"}]}]}
    agent.write(".ketch/settings.json", {"hooks": hooks, "permissionMode": "bypassPermissions"})
    commit_all(agent)
    showing = call("Bash", command="printenv ANTHROPIC_API_KEY")
    agent.model.play("a", [write("kept.txt"), write("mine.txt"), write("a.txt"), showing], "Plum.")
    agent.model.play("b", call("Bash", command="touch x"), "I could not.")
    agent.model.play("c", HttpError(400, "Quince"))
    first = {"id": "a", "prompt": "Pear job:a", "until": "test -f a.txt"}
    write_tasks(agent, first, "b", "c", {"id": "d", "until": f"touch {marker}"})

    submitter = fleet.submit(
        "--yolo", "--allowed-tools", "Bash", "--disallowed-tools", "Edit(mine.txt)"
    )

    assert submitter.wait() == 1, submitter.output
    found = results(agent)
    assert (found["a"]["result"], found["a"]["files_changed"]) == ("Plum.", ["a.txt"]), found
    assert found["a"]["checks"][0]["passed"]
    assert git(agent, "rev-parse", found["a"]["branch"]) == found["a"]["commit"]
    assert git(fleet.remote, "rev-parse", found["a"]["branch"]) == found["a"]["commit"]
    assert "Plum." in agent.run("session", "show", found["a"]["session_id"]).stdout
    assert "at most acceptEdits" in found["b"]["error"]
    assert "Quince" in found["c"]["error"]
    assert "does not run this `until`" in found["d"]["error"]
    assert not marker.exists()
    history = fleet.histories()
    assert found["a"]["batch"].encode() in history
    for text in ("Pear", "Plum", "Quince", "job:", ".txt", "touch", KEY):
        assert text.encode() not in history
    everything = ["git", "cat-file", "--batch-all-objects", "--batch"]
    stored = subprocess.check_output(everything, cwd=fleet.remote.project)
    assert b"Plum." in stored
    assert KEY.encode() not in stored
    assert worker.stop() == 0
    assert len(git(worker.machine, "worktree", "list").splitlines()) == 1


def test_a_silent_workers_job_resumes_elsewhere_and_the_zombie_adds_no_result(agent, fleet):
    agent.settings(fleet=fleet.settings, agentTimeout=3)
    gate = Gate()
    agent.model.play("a", write("first.txt"), gate.holding("By the zombie."), write("second.txt"))
    write_tasks(agent, "a")
    zombie, submitter = fleet.worker(), fleet.submit()
    gate.wait()
    shown = json.loads(agent.run("fleet", "status", "--json").stdout)
    assert [job["worker"] for job in shown["jobs"]] == [each["name"] for each in shown["workers"]]
    # Its job's process lives on, and so hears nothing from Temporal.
    (job,) = zombie.children()
    zombie.signal_all(signal.SIGSTOP)
    assert submitter.stop(signal.SIGINT) == 130
    fleet.worker().wait_for("a: done")
    os.kill(job, signal.SIGCONT)
    gate.open()
    wait_until(lambda: len(git(zombie.machine, "worktree", "list").splitlines()) == 1)

    assert fleet.submit().wait() == 0

    (result,) = result_lines(agent)
    assert (result["result"], result["files_changed"]) == ("Wrote a.", ["first.txt", "second.txt"])
    assert fleet.branches() == [result["branch"]]
    assert git(fleet.remote, "rev-parse", result["branch"]) == result["commit"]
    resumed = agent.model.of("a")[2]
    assert (len(resumed.results), resumed.user_text.count("Do job:a")) == (1, 1)


def test_one_budget_covers_the_fleet_and_a_stopped_job_goes_on_with_more(agent, fleet):
    prices = {"claude-sonnet-5-5": {"inputPrice": 1, "outputPrice": 0}}
    agent.model.play("*", then=Reply("Done.", input_tokens=1_000_000))
    agent.model.play("b", Reply(calls=[write("b.txt")], input_tokens=1_000_000))
    write_tasks(agent, "a")
    fleet.worker("--slots", "1", model="claude-sonnet-5-5", models=prices)
    assert fleet.submit().wait() == 0
    write_tasks(agent, "a", "b")

    assert fleet.submit("--budget", "1.5").wait() == 3
    assert "$2.0000 of its $1.5 budget" in results(agent)["b"]["error"]
    assert fleet.submit("--budget", "3").wait() == 0

    last = results(agent)["b"]
    assert (last["cost_usd"], last["files_changed"]) == (2, ["b.txt"])
    assert len(agent.model.requests) == 3


def test_jobs_wait_for_a_worker_until_they_are_cancelled(agent, fleet):
    write_tasks(agent, "a", "b")
    submitter = fleet.submit().wait_for("No worker is up")
    jobs = wait_until(lambda: (found := status(agent))[1:] and found)
    assert {job.state for job in jobs} == {"queued"}
    assert "Cancelled 2 jobs" in agent.run("fleet", "cancel", jobs[0].name[:9]).stdout
    assert submitter.wait() == 1
    assert [line["outcome"] for line in result_lines(agent)] == ["interrupted"] * 2


def test_a_schedule_never_overlaps_and_each_firing_has_a_branch(agent, fleet):
    config = configuration(agent)

    def create(when, zone="Asia/Tokyo"):
        return asyncio.run(schedules.create(config, when, zone, "job:s", "acceptEdits", None))

    yearly, often = create("30 9 1 1 *"), create(timedelta(seconds=1))
    assert f"{yearly.next_firing:%m-%d %H:%M %Z}" == "01-01 00:30 UTC"
    with pytest.raises(KetchError, match=r"(?i)minute"):
        create("99 9 * * *")
    assert {each.id for each in asyncio.run(schedules.list_all(config))} == {yearly.id, often.id}
    agent.write("later.txt", "later\n")
    commit_all(agent)
    git(agent, "push", "-q", "shared", "HEAD")
    counts = []

    def has_fired_twice():
        counts.append(sum(job is not None for job in status(agent)))
        return len(fleet.branches()) >= 2

    fleet.worker()
    wait_until(has_fired_twice)
    for each in (yearly, often):
        asyncio.run(schedules.remove(config, each.id))

    assert max(counts) == 1
    assert asyncio.run(schedules.list_all(config)) == []
    first, second, *_ = asyncio.run(schedules.results(config, often.id))
    assert first.branch != second.branch
    assert (first.base, first.files_changed) == (git(agent, "rev-parse", "HEAD"), ["s.txt"])


def test_mutual_tls_and_an_api_key(agent, server, tmp_path, monkeypatch):
    node = shutil.which("node", path=f"{REPOSITORY}/.tools/node/bin:{os.environ['PATH']}")
    require_program(node or "node")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("fleet.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "s")
    own = authority.issue_cert("client.test")
    own.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    own.private_key_pem.write_to_path(tmp_path / "key.pem")
    tls = {"caFile": "../ca.pem", "serverName": "fleet.test"}
    mutual = tls | {"certFile": "../cert.pem", "keyFile": "../key.pem"}
    monkeypatch.setenv("FLEET_KEY", "right-key")
    command = [node, "-e", GATEWAY, tmp_path / "s", tmp_path / "ca.pem", server.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as gateway:
        address = f"127.0.0.1:{gateway.stdout.readline().strip()}"

        def connect(**given):
            fleet = {"address": address, "apiKey": "$FLEET_KEY", "tls": mutual} | given
            return asyncio.run(temporal.connect(configuration(agent, fleet=fleet)))

        try:
            assert connect().namespace == "default"
            for given, complaint in [
                ({"apiKey": "wrong"}, "wrong key"),
                ({"tls": None}, "UnknownIssuer"),
                ({"tls": tls}, "Temporal at"),
                ({"namespace": "absent"}, "absent"),
            ]:
                with pytest.raises(KetchError, match=complaint):
                    connect(**given)
        finally:
            gateway.kill()


def test_up_refuses_a_port_that_is_taken(agent, server):
    second = Running(agent, "fleet", "up", "--port", server.port)
    assert second.wait() == 1
    assert "Pass another --port" in second.output
