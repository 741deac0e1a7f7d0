"""`ketch acp`, driven by the SDK's client."""

import asyncio
import base64
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest
from support.cast import Gate, Until
from support.driver import COMMAND, REPOSITORY, require_program
from support.model import HttpError, Reply, call
from support.pictures import PNG
from support.slash import git

MCP_SERVERS = REPOSITORY / "tests/features/mcp/servers"
NOT_FOUND, INVALID = -32002, -32602

pytestmark = pytest.mark.xdist_group("acp")  # so that one process serves them all


def diffs_in(tool_call):
    return [each for each in tool_call.get("content", []) if each["type"] == "diff"]


def kinds_of(request):
    return [option["kind"] for option in request["options"]]


def test_a_session_is_streamed_listed_and_replayed(editor, model, agent, project, tmp_path):
    offered = editor.initialize().agent_capabilities
    assert offered.load_session and offered.prompt_capabilities.image
    path = agent.write("a.txt", "one\n-- two\n")
    edit = call("Edit", file_path="a.txt", old_string="-- two", new_string="++ 2")
    model.script(
        Reply(thinking="Hm.", calls=[call("TaskCreate", subject="Count")]),
        [edit, call("TaskUpdate", taskId="1", status="completed")],
        "Counted.",
    )
    session = editor.new(project, "acceptEdits")
    assert editor.prompt(session, "Use digits") == "end_turn"
    assert editor.messages[1]["result"]["sessionId"] == session  # before any update
    assert "noise from print\nnoise from the descriptor" in editor.stderr.read_text()

    def check_transcript():
        assert (editor.text("agent_thought_chunk"), editor.text()) == ("Hm.", "Counted.")
        started = editor.updates("tool_call")[1]
        assert (started["kind"], started["locations"]) == ("edit", [{"path": str(path)}])
        [ended] = [each for each in editor.updates("tool_call_update") if diffs_in(each)]
        assert (ended["toolCallId"], ended["status"]) == (started["toolCallId"], "completed")
        texts = {"oldText": "one\n-- two\n", "newText": "one\n++ 2\n"}
        assert diffs_in(ended) == [{"type": "diff", "path": str(path), **texts}]
        [task] = editor.updates("plan")[-1]["entries"]
        assert (task["content"], task["status"]) == ("Count", "completed")
        usage = editor.updates("usage_update")[-1]
        assert 0 < usage["used"] < usage["size"] and usage["cost"]["amount"] > 0

    check_transcript()
    editor.close(session)
    [listed] = editor.run(editor.agent.list_sessions(str(project))).sessions
    assert (listed.session_id, listed.title) == (session, "Use digits")
    assert editor.run(editor.agent.list_sessions(str(tmp_path / "user"))).sessions == []
    assert "belongs to" in editor.error(editor.load, tmp_path / "user", session)[1]
    editor.messages.clear()
    editor.load(project, session)
    assert editor.text("user_message_chunk") == "Use digits"
    check_transcript()
    model.script("Yes.")
    editor.prompt(session, "Done?")
    assert "Use digits" in model.last.user_text


def test_two_sessions_work_at_once_in_their_own_folders(editor, model, agent, project, tmp_path):
    agent.write("name", "first")
    agent.write(tmp_path / "other/name", "second")
    first, second = editor.new(project), editor.new(tmp_path / "other")
    gate, read = Gate(), call("Read", file_path="name")
    model.script(gate.holding(read), read, *[lambda request: request.results[0]] * 2)

    async def both():
        held = asyncio.create_task(editor.prompting(first, "go"))
        await gate.reached()
        [busy] = await asyncio.gather(editor.prompting(first, "again"), return_exceptions=True)
        assert "A prompt is running" in str(busy)
        await editor.prompting(second, "go")
        gate.open()
        await held

    editor.run(both())
    assert [editor.text(session=each) for each in (first, second)] == ["first", "second"]


def test_images_resources_and_links_reach_the_model(editor, model, agent, project):
    linked = agent.write("my notes.txt", "linked text")
    picture = base64.b64encode(PNG).decode()
    image = {"type": "image", "data": picture, "mimeType": "image/png"}
    model.script("Seen.", "Seen.")
    session = editor.new(project)
    editor.prompt(
        session,
        "Compare",
        {"type": "resource", "resource": {"uri": "file:///x.py", "text": "embedded text"}},
        {"type": "resource", "resource": {"uri": "file:///x.png", "blob": picture}},
        {"type": "resource_link", "name": "notes", "uri": f"{linked.as_uri()}#L1"},
        {"type": "resource_link", "name": "gone", "uri": (project / "gone").as_uri()},
    )
    assert "embedded text" in model.last.user_text and "linked text" in model.last.user_text
    assert "Not attached: There is no file" in editor.text()
    assert editor.prompt(session, image) == "end_turn"
    assert len(model.last.every("image")) == 2


def test_approvals_show_the_change_and_are_obeyed(editor, model, project):
    names = ("refused", "unoffered", "once", "always", "always")
    model.script([call("Write", file_path=name, content="new\n") for name in names], "Done.")
    editor.answers = ["reject", "no such option", "allow", "always"]
    editor.prompt(editor.new(project), "go")
    assert [(project / name).exists() for name in names[:4]] == [False, False, True, True]
    assert model.last.results[-1].startswith("Wrote")
    assert len(editor.asked) == 4
    request = editor.asked[0]
    assert kinds_of(request) == ["allow_once", "allow_always", "reject_once"]
    created = {"type": "diff", "path": str(project / "refused"), "newText": "new\n"}
    assert diffs_in(request["toolCall"]) == [created]
    sent = [each.get("params", {}) for each in editor.messages]
    announced = [each.get("update", {}).get("toolCallId") for each in sent[: sent.index(request)]]
    assert request["toolCall"]["toolCallId"] in announced


def test_the_diff_of_a_merge_names_its_files_and_leaves_none_out(agent, project):
    from ketch.frontends.acp import diffs  # here, as the SDK is slow to import

    for name in ("gone.txt", "one é.txt"):
        agent.write(name, "old\n")
    git(agent, "add", "-A")
    (project / "gone.txt").unlink()
    agent.write("one é.txt", "new\n")
    shown = subprocess.run(["git", "diff"], cwd=project, capture_output=True, text=True).stdout
    drawn = [change.content() for change in diffs.changes(shown, project)]
    assert [(each.path, each.old_text, each.new_text) for each in drawn] == [
        (str(project / "gone.txt"), "old\n", ""),
        (str(project / "one é.txt"), "old\n", "new\n"),
    ]


def test_questions_and_plans_are_asked_as_permissions(editor, model, project):
    model.script(
        call("AskUser", question="Which?", options=["red", "blue"]),
        call("AskUser", question="Why?"),
        call("ExitPlanMode", plan="# Paint it"),
        "Done.",
    )
    editor.answers = ["2", "always"]
    editor.prompt(editor.new(project, "plan"), "go")
    question, plan = editor.asked
    assert [each["name"] for each in question["options"]] == ["red", "blue", "Something else"]
    assert plan["toolCall"]["content"][0]["content"]["text"] == "# Paint it"
    chosen, unasked, _ = model.last.results
    assert "blue" in chosen and "only in the chat" in unasked
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "acceptEdits"


def test_a_prompt_waits_for_a_background_agent_which_asks_by_name(editor, model, project):
    start = call("Agent", prompt="write", description="w", name="scribe", run_in_background=True)
    model.script(start, Until("Written.", "All done."))
    model.play("write", call("Write", file_path="out", content="x"), "Written.")
    editor.answers = ["allow"]
    assert editor.prompt(editor.new(project), "go") == "end_turn"
    assert editor.text().endswith("All done.") and (project / "out").exists()
    [request] = editor.asked
    assert request["toolCall"]["title"] == "scribe: Write out"
    assert request["toolCall"]["toolCallId"] == editor.updates("tool_call")[-1]["toolCallId"]


def test_cancel_stops_a_stream_and_a_waiting_permission(editor, model, project):
    session = editor.new(project)
    write = call("Write", file_path="out", content="x")
    model.script(Reply("Part", fault="stall"), write, write, "Still here.")

    async def cancelled_when(condition):
        prompt = asyncio.create_task(editor.prompting(session, "go"))
        await editor.until(condition)
        await editor.agent.cancel(session)
        return await prompt

    async def dismissed():
        return {"outcome": "cancelled"}

    editor.answers = [asyncio.Event().wait, dismissed]
    assert editor.run(cancelled_when(editor.text)) == "cancelled"
    assert editor.run(cancelled_when(lambda: editor.asked)) == "cancelled"
    assert editor.updates("tool_call_update")[-1]["status"] == "failed"
    assert editor.prompt(session, "go") == "cancelled"
    assert editor.prompt(session, "go") == "end_turn"
    assert not (project / "out").exists()


def test_retries_stop_reasons_and_failures(editor, model, project, settings):
    session = editor.new(project)
    model.script(Reply("Half", fault="drop"), "Whole.")
    editor.prompt(session, "go")
    assert editor.text().startswith("Half\n\n> Disregard") and editor.text().endswith("\nWhole.")
    chunks = editor.updates("agent_message_chunk")
    assert chunks[0]["messageId"] != chunks[-1]["messageId"]
    model.script(Reply("No.", stop="refusal"), HttpError(400, "out of cheese"))
    assert editor.prompt(session, "go") == "refusal"
    code, cause = editor.error(editor.prompt, session, "go")
    assert code == -32603 and "out of cheese" in cause
    model.script(*[Reply("a", stop="length")] * 20)
    assert editor.prompt(session, "go") == "max_tokens"
    model.forget()
    settings(maxTurns=1)
    model.script(call("Read", file_path="."))
    assert editor.prompt(editor.new(project), "go") == "max_turn_requests"


def test_models_and_slash_commands(editor, model, agent, project):
    agent.write(".ketch/skills/greet/SKILL.md", "---\ndescription: Greets\n---\nSay hello.")
    session = editor.new(project)
    editor.run(editor.until(lambda: editor.updates("available_commands_update")))
    commands = editor.updates("available_commands_update")[0]["availableCommands"]
    assert {"cost", "greet"} <= {each["name"] for each in commands}
    _, models = editor.opened.config_options
    haiku = next(each.value for each in models.options if "haiku" in each.value)
    changed = editor.run(editor.agent.set_config_option("model", session, haiku))
    assert changed.config_options[1].current_value == haiku
    model.script("Hello.")
    assert editor.prompt(session, "/greet") == "end_turn"
    assert "haiku" in model.last.model and "Say hello." in model.last.user_text
    assert editor.prompt(session, f"/model {models.current_value}") == "end_turn"
    assert f"The model is {models.current_value}" in editor.text()
    options = editor.updates("config_option_update")[-1]["configOptions"]
    assert options[1]["currentValue"] == models.current_value
    assert editor.error(editor.prompt, session, "/cots")[1].startswith("There is no command")


def test_a_missing_key_asks_for_a_login(editor, project, settings):
    settings(model="openai/gpt-4.1")
    code, cause = editor.error(editor.new, project)
    assert code == -32000 and "ketch auth login" in cause


def test_an_untrusted_project_is_named_and_ignored(editor, model, agent, project):
    agent.write(".ketch/settings.json", {"permissionMode": "bypassPermissions"})
    model.script("Hi.")
    editor.prompt(editor.new(project), "go")
    assert editor.opened.modes.current_mode_id == "default"
    assert "ketch trust" in editor.text()


def test_the_editors_mcp_servers_are_used(editor, model, project):
    node = REPOSITORY / ".tools/node/bin/node"
    everything = REPOSITORY / ".tools/mcp/node_modules/.bin/mcp-server-everything"
    require_program(str(node))
    require_program(str(everything))
    odd = ["-S", str(MCP_SERVERS / "odd.py")]
    servers = [{"name": "odd", "command": sys.executable, "args": odd, "env": []}]
    with ExitStack() as running:
        started = []
        for script in ("streamableHttp", "sse"):
            program = everything.resolve().parent / f"transports/{script}.js"
            command = [node, "--require", MCP_SERVERS / "loopback.cjs", program]
            server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={})
            started.append(running.enter_context(server))
            running.callback(server.kill)
        for server, kind, path in zip(started, ("http", "sse"), ("mcp", "sse"), strict=True):
            port = next(line.split()[1] for line in server.stdout if line.startswith("port "))
            url = f"http://127.0.0.1:{port}/{path}"
            servers.append({"type": kind, "name": kind, "url": url, "headers": []})
        sums = [call(f"mcp__{kind}__get-sum", a=2, b=3) for kind in ("http", "sse")]
        model.script([call("mcp__odd__say"), *sums], "Done.")
        session = editor.new(project, "bypassPermissions", servers)
        editor.prompt(session, "go")
        editor.close(session)
    assert [each["status"] for each in editor.updates("tool_call_update")] == ["completed"] * 3


def test_bad_input_gets_an_error_and_the_server_goes_on(editor, model, project):
    editor.process.stdin.write(b'{nope\n7\n{"jsonrpc": "2.0", "id": "x", "method": "nope"}\n')
    editor.run(editor.until(lambda: len(editor.messages) == 3))
    assert [each["error"]["code"] for each in editor.messages] == [-32700, -32600, -32601]
    for cwd in ("relative", "", project / "missing"):
        assert editor.error(editor.new, cwd)[0] == INVALID
    assert editor.error(editor.prompt, "nobody", "go")[0] == NOT_FOUND
    assert editor.error(editor.load, project, "")[0] == NOT_FOUND
    session, agent = editor.new(project), editor.agent
    assert editor.error(editor.load, project.parent, session)[0] == INVALID
    for block in (
        " ",
        {"type": "image", "data": "%%%", "mimeType": "image/png"},
        {"type": "image", "data": "aGk=", "mimeType": "image/png"},
        {"type": "audio", "data": "aGk=", "mimeType": "audio/wav"},
    ):
        assert editor.error(editor.prompt, session, block)[0] == INVALID
    for request in (
        agent.set_session_mode(session, "wild"),
        agent.set_config_option("colour", session, "red"),
        agent.list_sessions(cursor="x"),
    ):
        assert editor.error(editor.run, request)[0] == INVALID
    model.script("Fine.")
    assert editor.prompt(session, "go") == "end_turn"


def test_it_says_so_when_no_editor_is_there():
    done = subprocess.run([COMMAND, "acp"], stdin=subprocess.DEVNULL, capture_output=True)
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"must be pipes" in done.stderr


def test_an_edit_keeps_unsaved_text_and_so_does_its_undo(editor, model, agent, project):
    path = agent.write("a.py", "a = 1\r\n")
    editor.initialize(reads=True, writes=True)
    editor.buffers[path] = "a = 1\ntyped = 2\n"
    edit = {"file_path": "a.py", "old_string": "a = 1", "new_string": "a = ("}
    model.script([call("Read", file_path="a.py"), call("Edit", **edit)], "Refused.")
    editor.answers = ["reject", "allow", "1"]  # the last confirms the undo
    session = editor.new(project)
    editor.prompt(session, "go")
    assert "typed = 2" in model.last.results[0]
    assert "typed = 2" in diffs_in(editor.asked[0]["toolCall"])[0]["oldText"]
    assert path.read_bytes() == b"a = 1\r\n"
    model.script(call("Edit", **edit), "Edited.")
    editor.prompt(session, "go")
    assert "Syntax error" in model.last.results[-1]
    assert editor.buffers[path] == "a = (\ntyped = 2\n"
    assert path.read_bytes() == b"a = (\r\ntyped = 2\r\n"
    editor.prompt(session, "/undo")
    assert path.read_bytes() == b"a = 1\r\ntyped = 2\r\n"


def test_a_subagent_sees_unsaved_text_too(editor, model, agent, project):
    editor.initialize(reads=True)
    editor.buffers[agent.write("a", "saved")] = "typed"
    model.script(call("Agent", prompt="look", description="look"), "Done.")
    model.play("look", call("Read", file_path="a"), "Looked.")
    editor.prompt(editor.new(project), "go")
    assert model.of("look")[-1].results == ["typed"]


def test_an_agent_is_named_with_an_at_and_a_command_run_with_a_bang(editor, model, project):
    model.script(call("Agent", prompt="look", name="scout", subagent_type="explore"), "Done.")
    model.play("look", "Looked.", "Looked again.")
    session = editor.new(project)
    editor.prompt(session, "have @explore look")
    assert "subagent_type explore" in model.requests[0].user_text

    def relay(request):
        name = re.search(r"Pass this on to (\S+) with SendMessage", request.user_text)[1]
        return call("Gateway", op="call", name="SendMessage", args={"to": name, "message": "Again"})

    model.script(relay, Until("Looked again.", "It has."))
    assert editor.prompt(session, "@scout look again") == "end_turn"
    assert editor.text().endswith("It has.")
    assert editor.prompt(session, "!echo $((6 * 7))") == "end_turn"
    assert "42" in editor.updates("tool_call_update")[-1]["content"][0]["content"]["text"]
