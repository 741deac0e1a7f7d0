"""One turn: ask the model, run its calls, take in waiting input, repeat."""

from ketch.engine.asking import Asker
from ketch.engine.opening import take_in_waiting_input
from ketch.engine.policies import Continuation, RepeatGuard
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError

_CONTINUE = "Your reply was cut off. Continue from exactly where it stopped."
_SPLIT_CALL = (
    "The output limit cut your reply off inside a tool call, so none of its calls ran. "
    "Do the work in smaller calls."
)
_SAY_SOMETHING = "Your reply was empty. Go on with the task, or say where it stands."


async def run_turn(runtime: Runtime, asker: Asker) -> None:
    repeats = RepeatGuard()
    answer = Continuation()
    while True:
        await take_in_waiting_input(runtime)
        reply = await asker.ask()
        answer.add(reply.message)
        runtime.turn.answer = answer.text or runtime.turn.answer
        if reply.stop == "refusal":
            raise KetchError("The model declined to go on. Rephrase, or try another --model.")
        is_paused = reply.stop == "pause" and not reply.message.calls
        runtime.turn.is_continuing = reply.stop == "length" or is_paused
        if runtime.turn.is_continuing:
            answer.require_progress()
            # After a pause too: providers refuse a request that ends with the model's own words.
            runtime.tell_model(_SPLIT_CALL if reply.message.calls else _CONTINUE)
            continue
        if calls := reply.message.calls:
            results = await runtime.tools.run(calls)
            if nudge := repeats.nudge(calls, results):
                runtime.tell_model(nudge)
        else:
            runtime.turn.answer = answer.text
            if await _may_end(runtime):
                return
        answer = Continuation()


async def _may_end(runtime: Runtime) -> bool:
    turn = runtime.turn
    if runtime.inbox:
        return False
    if not turn.answer.strip() and "empty" not in turn.send_backs:
        turn.send_backs["empty"] = 1
        runtime.tell_model(_SAY_SOMETHING)
        return False
    for check in runtime.seams.stop_checks:
        if objection := await check():
            runtime.tell_model(objection)
            break
    return not runtime.inbox
