"""The scripted model of the soak: it plays a turn's steps, summarises, and keeps no request."""

import json
from dataclasses import replace

from support.counting import BYTES_PER_TOKEN, SUMMARY, asks_for_summary
from support.model import HttpError, Reply, ScriptedModel

OVERFLOW = "prompt is too long: 250000 tokens > 200000 maximum"
_STREAM_FAULTS = {"drop": "dropped", "end": "ended early", "error": "error", "stall": "stalled"}


class Provider(ScriptedModel):
    def __init__(self, messages, files, counts):
        super().__init__()
        self._messages, self._files, self._counts = messages, files, counts
        self.steps = 0

    def play(self, steps):
        self._steps = list(steps)

    def next_step(self, request):
        self.requests.clear()
        self.steps += 1
        self._counts[f"requests: {request.dialect}"] += 1
        if asks_for_summary(request):
            self._counts["context: summary requests"] += 1
            step = Reply(SUMMARY)
        else:
            step = self._steps.pop(0) if self._steps else Reply("Done.")
        if isinstance(step, HttpError):
            kind = "overflow" if step.message == OVERFLOW else f"HTTP {step.status}"
            self._counts[f"provider: {kind}"] += 1
            return step
        if step.fault:
            self._counts[f"provider: stream {_STREAM_FAULTS[step.fault]}"] += 1
        else:
            self._messages.reached_model(request.user_text)
            for each in step.calls:
                if each.name in ("Write", "Edit"):
                    self._files.asked(json.loads(each.arguments))
        return replace(step, input_tokens=len(request.raw_body) // BYTES_PER_TOKEN)
