"""A scripted model for a harness's agents. Each task has a script, found by its subject."""

import re
import shutil

from support.cast import LEAD, Cast, mail_in, speaker
from support.driver import REPOSITORY

EXAMPLES = REPOSITORY / "examples" / "harnesses"


def assignment(request):
    """The subject and the text of the task that it was handed last."""
    letter = mail_in(request, "task_assignment")[-1][2]
    return re.match(r"(?s)Task \d+ is yours: (.*?)\n(.*)", letter).groups()


class Staff(Cast):
    """A task without a script is answered with its subject, and a review with PASS."""

    def __init__(self):
        super().__init__()
        self.play(LEAD, then="Reported.")
        self.play("*", then=_plain_answer)

    def who(self, request):
        return LEAD if speaker(request) == LEAD else assignment(request)[0]

    @property
    def subjects(self):
        """Of the tasks that were worked on, in the order of their first requests."""
        return [each for each in dict.fromkeys(map(self.who, self.requests)) if each != LEAD]

    def asked(self, subject):
        return assignment(self.of(subject)[0])[1]


def _plain_answer(request):
    subject = assignment(request)[0]
    return "PASS" if re.search(r"review \d$", subject) else f"Output of {subject}."


def install(agent, example):
    shutil.copytree(EXAMPLES / example, agent.project / ".ketch/skills" / example)


def declare(agent, steps, name="job"):
    agent.write(f".ketch/skills/{name}/SKILL.md", "---\ndescription: A job.\n---\nBe brief.")
    return agent.write(f".ketch/skills/{name}/harness.yaml", steps)
