"""Memories on disk, and the tools that reach them."""

from ketch.config.paths import Paths
from support.model import call


def project_home(agent):
    return Paths.discover(agent.project, {"KETCH_HOME": str(agent.home)}).project_home()


def folder(agent):
    return project_home(agent) / "memory"


def keep(agent, name, *facts, where=None, **fields):
    header = "".join(f"{key}: {value}\n" for key, value in fields.items())
    listed = "".join(f"  - {fact}\n" for fact in facts)
    return agent.write(f"{where or folder(agent)}/{name}.md", f"---\n{header}facts:\n{listed}---\n")


def memory(action, name="", **arguments):
    return call("Memory", action=action, name=name, **arguments)


def contents(agent):
    files = [*agent.home.glob("**/memory/*.md"), *agent.project.glob(".ketch/memory/*.md")]
    return {path: path.read_bytes() for path in files}
