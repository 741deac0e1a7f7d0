"""What agents send each other, and what each structured kind sets off."""

import msgspec

from ketch.errors import ToolError
from ketch.features.teams import templates
from ketch.features.teams.books import addresses, endings, hiring
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter, new_request_id
from ketch.features.teams.books.records import USER, Agent
from ketch.text import counted

MAX_CHARACTERS = 100_000
MAX_UNREAD = 2000


class _Structured(msgspec.Struct, frozen=True, tag_field="type", kw_only=True):
    reason: str = ""
    feedback: str = ""


class _Response(_Structured, frozen=True, kw_only=True):
    approve: bool
    request_id: str = ""


class ShutdownRequest(_Structured, frozen=True, tag="shutdown_request"):
    pass


class ShutdownResponse(_Response, frozen=True, tag="shutdown_response"):
    pass


class PlanResponse(_Response, frozen=True, tag="plan_approval_response"):
    pass


class JoinRequest(_Structured, frozen=True, tag="join_request"):
    proposed_name: str = msgspec.field(default="", name="proposedName")
    capabilities: str | list[str] = ""
    team_name: str = ""


class JoinResponse(_Response, frozen=True, tag="join_response"):
    pass


Structured = ShutdownRequest | ShutdownResponse | PlanResponse | JoinRequest | JoinResponse


def send_text(books: Books, sender: str, to: str, letter: Letter, awaits_reply: bool) -> str:
    """Returns what to tell the sender."""
    recipients = _recipients(books, sender, to)
    positions = []
    for recipient in recipients:
        agent = books.agents.get(recipient)
        # A member that has yet to start is not started for what everyone is told.
        wakes = to != "*" or agent is None or (agent.has_begun and not agent.is_out)
        each = msgspec.structs.replace(letter, wakes=wakes, is_to_all=to == "*")
        positions.append(post_checked(books, sender, recipient, each))
    sent = f"Sent to {counted(len(recipients), 'agent')}." if to == "*" else "Sent."
    if not awaits_reply:
        return sent
    if me := books.agents.get(sender):
        me.awaits_from, me.asked = positions[0], recipients
    return f"{sent} End your reply now; the answer wakes you."


def post_checked(books: Books, sender: str, recipient: str, letter: Letter) -> int:
    name, agent = books.name_of(recipient, sender), books.agents.get(recipient)
    if not letter.text.strip():
        raise ToolError("The message is empty.")
    if len(letter.text) > MAX_CHARACTERS:
        raise ToolError(f"A message is at most {MAX_CHARACTERS:,} characters. Name a file in it.")
    if agent is not None and agent.state == "shut down":
        if sender != USER or books.is_disbanded(agent):
            raise ToolError(f"{name} has shut down, and reads no mail. Start another agent.")
        agent.state = "idle"
    if books.mail.count_waiting(recipient) >= MAX_UNREAD:
        raise ToolError(f"{name} has {MAX_UNREAD:,} unread messages. Wait until it catches up.")
    return books.post(sender, recipient, letter)


def send_structured(
    books: Books, sender: str, to: str, message: Structured, is_in_git: bool
) -> str:
    recipients = _recipients(books, sender, to)
    if to == "*" and not isinstance(message, ShutdownRequest):
        raise ToolError("Only text or a shutdown_request can go to *. Name the recipient.")
    words = f"{message.reason} {message.feedback}".strip()[:MAX_CHARACTERS]
    match message:
        case ShutdownRequest():
            own = [each for each in recipients if to != "*" or _is_child(books, sender, each)]
            return " ".join(_ask_to_leave(books, _child(books, sender, r), words) for r in own)
        case ShutdownResponse():
            return _answer_shutdown(books, _self(books, sender, recipients[0]), message, words)
        case PlanResponse():
            return _answer_plan(books, _child(books, sender, recipients[0]), message, words)
        case JoinRequest():
            return _ask_to_join(books, _self(books, sender, recipients[0]), message)
        case JoinResponse():
            asker = _child(books, sender, recipients[0])
            return _answer_join(books, asker, message, words, is_in_git)


def _recipients(books: Books, sender: str, to: str) -> list[str]:
    if to != "*":
        recipients = [addresses.resolve(books, sender, to)]
    else:
        peers = [each for each in addresses.peers_of(books, sender) if each.state != "shut down"]
        recipients = [addresses.lead_of(books, sender), *(each.id for each in peers if each.team)]
    others = [each for each in recipients if each != sender]
    if not others:
        names = ", ".join(each.name for each in addresses.peers_of(books, sender)) or "none"
        problem = "You have no teammates." if to == "*" else f"You are {to}."
        raise ToolError(f"{problem} Others: {names}.")
    return others


def _is_child(books: Books, sender: str, recipient: str) -> bool:
    return any(each.id == recipient for each in books.children(sender))


def _child(books: Books, sender: str, recipient: str) -> Agent:
    if not _is_child(books, sender, recipient):
        raise ToolError(f"Only the lead of {books.name_of(recipient, sender)} can send it that.")
    return books.agents[recipient]


def _self(books: Books, sender: str, recipient: str) -> Agent:
    me = books.agents.get(sender)
    if me is None or me.parent != recipient:
        raise ToolError("That goes from an agent to its own lead, as team-lead.")
    return me


def _require_open(pending: str, response: _Response, agent: Agent, what: str) -> None:
    if not pending:
        raise ToolError(f"There is no open {what} for {agent.name}.")
    if response.request_id not in ("", pending):
        raise ToolError(f"The open {what} for {agent.name} has the request_id {pending}.")


def _ask_to_leave(books: Books, agent: Agent, reason: str) -> str:
    if agent.state != "busy":  # it has nothing to finish, so no model need be asked
        return f"{agent.name} has shut down. {endings.shut_down(books, agent)}".strip()
    agent.shutdown_request = agent.shutdown_request or new_request_id()
    answer = f'{{"type": "shutdown_response", "request_id": "{agent.shutdown_request}", '
    text = (
        f"Please shut down. {reason}\nMark what you have finished as completed. Then answer with "
        f'SendMessage: {answer}"approve": true}}, or false with a "reason".'
    )
    books.post(agent.parent, agent.id, Letter("shutdown_request", "Asks it to shut down", text))
    return f"Asked {agent.name}. Its answer comes as mail."


def _answer_shutdown(books: Books, me: Agent, response: ShutdownResponse, reason: str) -> str:
    _require_open(me.shutdown_request, response, me, "shutdown_request")
    if response.approve:
        endings.answer_shutdown(books, me, reason)
        return "Shutting down."
    text = f"It declines to shut down (request {me.shutdown_request}). {reason}".strip()
    me.shutdown_request = ""
    books.post(me.id, me.parent, Letter("shutdown_response", "Declines to shut down", text))
    return "Sent. Go on."


def _answer_plan(books: Books, agent: Agent, response: PlanResponse, feedback: str) -> str:
    _require_open(agent.plan_request, response, agent, "plan_approval_request")
    agent.plan_request, agent.needs_plan = "", not response.approve
    verdict = "Your plan is approved. Carry it out." if response.approve else "Revise your plan."
    letter = Letter("plan_approval_response", verdict, f"{verdict} {feedback}".strip())
    agent.awaits_from = books.post(agent.parent, agent.id, letter)
    return "Sent."


def _ask_to_join(books: Books, me: Agent, request: JoinRequest) -> str:
    if me.team:
        raise ToolError(f"You are in the team {me.team_name} already.")
    if not books.teams_led_by(me.parent):
        raise ToolError("Your lead has no team to join.")
    team = books.team_named(me.parent, request.team_name)
    name = templates.require_name(request.proposed_name or me.name, "member")
    hiring.require_free_name(books, me.parent, team, name, me)
    me.join_request, me.joins_as = new_request_id(), (name, team.id)
    skills = request.capabilities
    offer = (skills if isinstance(skills, str) else ", ".join(skills))[:MAX_CHARACTERS]
    answer = f'{{"type": "join_response", "request_id": "{me.join_request}", "approve": ...}}'
    text = f"It asks to join {team.name} as {name}. {offer}\nAnswer with SendMessage: {answer}"
    letter = Letter("join_request", f"Asks to join {team.name}", text)
    me.awaits_from = books.post(me.id, me.parent, letter)
    return "Sent. End your reply now; the answer wakes you."


def _answer_join(
    books: Books, agent: Agent, response: JoinResponse, reason: str, is_in_git: bool
) -> str:
    _require_open(agent.join_request, response, agent, "join_request")
    assert agent.joins_as is not None
    name, team = agent.joins_as[0], books.teams[agent.joins_as[1]]
    agent.join_request, agent.joins_as = "", None
    verdict = "You may not join."
    if response.approve and not team.is_deleted:
        hiring.require_free_name(books, agent.parent, team, name, agent)
        agent.name = name
        hiring.enrol(books, agent, team)
        agent.is_isolated |= agent.may_write and is_in_git
        verdict = f"You are now {agent.address}."
    books.post(agent.parent, agent.id, Letter("join_response", verdict, f"{verdict} {reason}"))
    return "Sent."
