"""What plugs into the engine. Each has a `feature` module with `start(runtime)`."""
