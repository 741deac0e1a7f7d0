"""The computed numbers. Whatever is not exact says so."""

from typing import Literal

import msgspec

from ketch.features.analysis.kinds import Kind

FieldRole = Literal["time", "level", "error", "message", "id", "duration", "status"]


class Count(msgspec.Struct, frozen=True):
    value: str
    count: int


class Outlier(msgspec.Struct, frozen=True):
    value: float
    place: str


class Numbers(msgspec.Struct, frozen=True):
    count: int
    least: float
    most: float
    total: float
    mean: float
    # Of a sample. None for one number.
    deviation: float | None
    # Those over three deviations from the mean. If the count is not exact, it is too low.
    outliers: int
    is_outliers_exact: bool
    farthest: list[Outlier]


class Timeline(msgspec.Struct, frozen=True):
    unit: str
    counts: list[Count]


class ColumnSummary(msgspec.Struct):
    name: str
    missing: int
    # If these are not exact, they are too low.
    distinct: int
    commonest: list[Count]
    is_exact: bool
    numbers: Numbers | None = None
    timeline: Timeline | None = None
    role: FieldRole | None = None
    # For JSON.
    types: list[Count] = []
    notes: list[str] = []


class Correlation(msgspec.Struct, frozen=True):
    first: str
    second: str
    pearson: float
    rows: int


class Cluster(msgspec.Struct):
    pattern: str
    first: str
    last: str
    count: int = 0


class Recipe(msgspec.Struct, frozen=True):
    title: str
    command: str


class Statistics(msgspec.Struct):
    """Of the files that have one layout."""

    type: Kind
    files: list[str]
    records: int
    columns: list[ColumnSummary]
    correlations: list[Correlation]
    # In a JSON document, the array whose elements are the records.
    pointer: str = ""
    # Of a plain log's lines.
    timeline: Timeline | None = None
    drift: list[str] = []
    errors: int = 0
    error_clusters: list[Cluster] = []
    error_timeline: Timeline | None = None
    recipes: list[Recipe] = []
    notes: list[str] = []
