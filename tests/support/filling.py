"""Fill a conversation with results of a known size."""

from ketch.events import Notice
from support.model import call
from support.turns import only


def text_of(name, tokens):
    return "".join(f"{name} line {number}".ljust(78, ".") + "\n" for number in range(tokens // 20))


def reads(agent, count, tokens=1000, name="file"):
    """A call for each of `count` new files."""
    names = [f"{name}{number}.txt" for number in range(count)]
    for each in names:
        agent.write(each, text_of(each, tokens))
    return [call("Read", file_path=each) for each in names]


def context(**arguments):
    return call("Gateway", op="call", name="Context", args=arguments)


def notices(events):
    return "\n".join(event.text for event in only(events, Notice))
