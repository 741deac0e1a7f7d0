from ketch.engine.runtime import Runtime

PURPOSE = "advisor"


async def start(runtime: Runtime) -> None:
    worker = runtime.launch.worker
    # The setting is the lead's. A member has an advisor only from its template.
    settings = worker.advisor if worker else runtime.settings.advisor
    if worker is not None and worker.purpose == PURPOSE:
        from ketch.features.advisor import advising

        advising.confine(runtime)
    elif settings is not None:
        from ketch.features.advisor.executor import Executor

        Executor(runtime, settings).plug_in()
