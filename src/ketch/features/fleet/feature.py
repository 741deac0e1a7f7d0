from ketch.engine.runtime import Runtime
from ketch.features.teams.feature import is_stand_in


async def start(runtime: Runtime) -> None:
    if is_stand_in(runtime):
        from ketch.features.fleet.members.stand_in import StandIn

        runtime.seams.turn_runner = StandIn(runtime).run_turn
