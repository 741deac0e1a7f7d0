from functools import partial

from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.features.sensors.feature import Sensors


def commands(runtime: Runtime, sensors: Sensors) -> list[SlashCommand]:
    info = CommandInfo("goal", "Keep the agent working until a command passes", "[COMMAND|off]")
    return [SlashCommand(info, partial(_goal, runtime, sensors))]


async def _goal(runtime: Runtime, sensors: Sensors, command: str) -> Output:
    if command in ("off", "clear") and sensors.goal is not None:
        runtime.tell_model(f"`{sensors.goal.shown}` no longer has to pass.")
        sensors.goal = None
    elif command not in ("", "off", "clear"):
        sensors.set_goal(command, is_lasting=False)
        return Output(prompt=f"Work until this command passes: {command}")
    if sensors.goal is None:
        return Output("There is no goal. Set one as in /goal pytest -q")
    return Output(f"A turn ends only once `{sensors.goal.shown}` passes. /goal off lifts that.")
