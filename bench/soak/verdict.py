"""How a check fails."""


class SoakError(Exception):
    pass


def require(holds, problem):
    if not holds:
        raise SoakError(problem)
