"""Every reply and tool result that ketch has shown, and whether the ledger has it."""

import json
from collections import Counter

from verdict import require


class Replies:
    def __init__(self, counts):
        self._counts = counts
        self._shown_replies = Counter()
        self._shown_results = {}
        self._checked_up_to = 0
        self.transcript_bytes = 0

    def take(self, event):
        if event["type"] == "reply_finished":
            self._shown_replies[event["text"], event["calls"]] += 1
        elif event["type"] == "tool_finished":
            self._shown_results[event["call_id"]] = event["text"]

    def check(self, disk, may_lack_results):
        """After a turn. One that stopped on a full disk may show a result that it cannot store."""
        replies, results = self._newly_stored(disk)
        missing = self._shown_replies - replies
        require(not missing, f"lost message: replies that are not stored: {missing}")
        lost = [call for call, text in self._shown_results.items() if results.get(call) != text]
        require(may_lack_results or not lost, f"lost message: results not stored: {lost}")
        self._counts["ledger: replies found"] += self._shown_replies.total()
        self._counts["ledger: results found"] += len(self._shown_results) - len(lost)
        self._counts["ledger: results of a stopped turn, not stored"] += len(lost)
        self._shown_replies, self._shown_results = Counter(), {}

    def _newly_stored(self, disk):
        replies, results = Counter(), {}
        rows = disk.query(
            f"SELECT position, body FROM entries WHERE position > {self._checked_up_to}"
        )
        for position, body in rows:
            self._checked_up_to = max(self._checked_up_to, position)
            self.transcript_bytes += len(body)
            entry = json.loads(body)
            if entry["type"] == "assistant":
                kinds = [block["type"] for block in entry["blocks"]]
                texts = [block["text"] for block in entry["blocks"] if block["type"] == "text"]
                replies["".join(texts), kinds.count("tool_call")] += 1
            elif entry["type"] == "call_result":
                results[entry["call_id"]] = entry["text"]
        return replies, results
