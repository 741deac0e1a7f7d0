import json
import random
import subprocess
from collections import Counter

import duckdb
import pytest
from support.driver import require_program

from ketch.features.analysis.numbers import feeding, moments, profile, showing, times
from ketch.features.analysis.problems import Problems

ODD_KEY = 'it\'s "$(x)" \\(1) | y'


@pytest.fixture(autouse=True)
def many_batches(monkeypatch):
    monkeypatch.setattr(feeding, "_BATCH_RECORDS", 170)


def orders(seed):
    chance = random.Random(seed)
    for number in range(1200):
        size = chance.gauss(1e9, 5) + (chance.random() < 0.01) * 90
        yield {
            "day": f"2024-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
            "region": chance.choice(["north", "south", "east, far", None]),
            "size": size,
            "price": None if number % 9 == 0 else round((size - 1e9) * 2 + chance.random() * 40, 2),
        }


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_table(records):
    rows = [",".join("" if v is None else json.dumps(v) for v in r.values()) for r in records]
    return "\n".join(["day,region,size,price", *rows, ""])


def pairs(counts):
    return {each.value: each.count for each in counts}


@pytest.mark.parametrize(
    ("name", "write"), [("o.csv", as_table), ("o.jsonl", as_lines), ("o.json", json.dumps)]
)
def test_the_numbers_agree_with_duckdb(computed, tmp_path, name, write):
    (found,) = computed({name: write(list(orders(name)))})
    day, region, size, price = found.columns
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as db:
        db.execute(f"CREATE TABLE t AS FROM '{tmp_path / name}'")

        def ask(query):
            return db.execute(query).fetchall()

        assert ask("SELECT count(*), count(*) - count(region) FROM t") == [
            (found.records, region.missing)
        ]
        assert pairs(region.commonest) == dict(
            ask("SELECT region, count(*) FROM t WHERE region NOT NULL GROUP BY 1")
        )
        assert pairs(day.timeline.counts) == dict(
            ask("SELECT strftime(day::DATE, '%Y-%m'), count(*) FROM t GROUP BY 1")
        )
        for column in (size, price):
            own, c = column.numbers, column.name
            functions = ("count", "min", "max", "sum", "avg", "stddev_samp")
            (judged,) = ask(f"SELECT {', '.join(f'{each}({c})' for each in functions)} FROM t")
            figures = (own.count, own.least, own.most, own.total, own.mean, own.deviation)
            assert figures == pytest.approx(judged, rel=1e-7)
            far = f"abs({c} - {judged[4]}) > 3 * {judged[5]}"
            assert own.outliers and ask(f"SELECT count(*) FROM t WHERE {far}") == [(own.outliers,)]
            assert ask(f"SELECT count(DISTINCT {c}) FROM t") == [(column.distinct,)]
        ((pearson,),) = ask("SELECT corr(size, price) FROM t")
        assert found.correlations[0].pearson == pytest.approx(pearson, rel=1e-6)


def test_what_is_not_exact_says_so(computed, monkeypatch):
    monkeypatch.setattr(profile, "MAX_DISTINCT", 20)
    monkeypatch.setattr(moments, "EXTREMES_KEPT", 2)
    rows = [f"{'often' if n % 2 else f'u{n}'},{900 if n < 5 else 1}" for n in range(400)]
    (found,) = computed({"t.csv": "\n".join(["who,n", *rows])})
    text = showing.as_markdown(found)
    assert "commonest at least often (200)" in text and "at least 2 outliers" in text


def test_a_column_decides_what_a_comma_means(computed):
    table = "Prices\n\nzip;price;n;day\n01234;1.200,50;1,234;01/02/2024\n99999;2,5;2;03/04/2024\n"
    code, price, doubtful, day = computed({"t.csv": table})[0].columns
    assert code.numbers is None and price.numbers.total == 1203
    assert doubtful.notes == ["assumed that 1,234 means 1.234"]
    assert day.timeline is None and "either order" in day.notes[0]


@pytest.mark.parametrize("dates", ["02/03/2024,1\n14/03/2024,2\n", "3/2/2024,1\n3/14/2024,2\n"])
def test_a_column_decides_whether_the_day_comes_first(computed, dates):
    day, _ = computed({"t.csv": f"day,n\n{dates}"})[0].columns
    assert pairs(day.timeline.counts) == {"2024-03-02": 1, "2024-03-14": 1}


def test_files_of_one_layout_are_counted_together(computed):
    problems = Problems()
    files = {"a.csv": "k,n\na,1\nb,2\n", "b.csv": "k,n\nc,3\nTotal,6\n", "c.csv": "x,y\n1,2\n"}
    found = computed(files, problems)
    assert [(each.files, each.records) for each in found] == [
        (["a.csv", "b.csv"], 4),
        (["c.csv"], 1),
    ]
    assert str(problems.all()[0]).startswith("b.csv:3: it looks like a total")


def test_a_plain_log_has_levels_times_and_error_clusters(computed):
    lines = [
        f"2024-03-01 {n // 60:02}:{n % 60:02}:00 "
        + (f"\x1b[31mERROR\x1b[0m job {n} timed out" if n % 50 == 1 else "INFO no ERROR here")
        for n in range(180)
    ]
    (found,) = computed({"a.log": "\n".join(lines)})
    assert pairs(found.columns[0].commonest) == {"INFO": 176, "ERROR": 4}
    assert pairs(found.timeline.counts) == {f"2024-03-01 0{hour}": 60 for hour in range(3)}
    (cluster,) = found.error_clusters
    assert (cluster.pattern, cluster.count, cluster.last) == ("job # timed out", 4, "a.log:152")


@pytest.mark.parametrize(
    ("text", "stamp"),
    [
        ("1.2.3.4 - - [10/Oct/2000:13:55:36 -0700]", "2000-10-10 13:55"),
        ("Mar  3 12:00:01 host cron: due 2020-01-01", "????-03-03 12:00"),
        ("[24.12.2023 1:05 PM]", "2023-12-24 13:05"),
        ("part 1234-56-78", None),
    ],
)
def test_the_ways_that_logs_write_a_time(text, stamp):
    assert times.stamp_of(text, is_anywhere=True) == stamp


def events():
    for n in range(300):
        record = {"@timestamp": 1_700_002_800_000 + n * 60_000, "log.level": "info", "msg": "ok"}
        record |= {ODD_KEY: {"requestId": f"r{n % 100}"}, "duration_ms": n if n < 250 else str(n)}
        record |= {"region": "eu"} if n >= 200 else {"host": "a"}
        if n % 30 == 0:
            record |= {"log.level": "ERROR", "msg": f"no reply from 10.0.0.{n}"}
        if n == 7:
            record["error"] = {"message": "disk full"}
        if 10 < n < 17:
            record["err"] = ["none", "None", "<nil>", "", 0.0, False][n - 11]
        yield record


def test_a_json_log_has_roles_drift_and_error_clusters(computed):
    (found,) = computed({"e.jsonl": as_lines(events())})
    roles = [column.role for column in found.columns]
    assert roles == ["time", "level", "message", "id", "duration", None, "error", "error", None]
    assert found.drift == [
        "duration_ms was number, and is first string at e.jsonl:251",
        "host last appears at e.jsonl:200",
        "err first appears at e.jsonl:12",
        "err last appears at e.jsonl:17",
        "err was string, and is first number at e.jsonl:16",
        "err was string, and is first boolean at e.jsonl:17",
        "region first appears at e.jsonl:201",
    ]
    clusters = [(each.pattern, each.count) for each in found.error_clusters]
    assert clusters == [("no reply from #", 10), ("ok: disk full", 1)]


def test_the_recipes_run_in_jq_and_agree_with_the_numbers(computed, tmp_path):
    require_program("jq")
    (found,) = computed({"-my log.jsonl": as_lines(events()) + 'no JSON\n{"torn'})
    printed = []
    for recipe in found.recipes:
        command = recipe.command.replace(" ID ", " r5 ")
        done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), command
        printed.append([json.loads(line) for line in done.stdout.splitlines()])
    (keys,), (levels,), errors, (hours,), traced, slowest = printed
    assert keys == Counter(key for record in events() for key in record)
    assert levels == pairs(found.columns[1].commonest) and len(errors) == found.errors
    by_hour = {hour.replace("T", " "): count for hour, count in hours.items()}
    assert by_hour == pairs(found.columns[0].timeline.counts)
    assert len(traced) == 3 and slowest[0]["duration_ms"] == 249


def test_the_ways_that_logs_write_a_level(computed):
    lines = [
        "2024-01-01T10:00:02.1Z\terror\tfailed",
        "[2024-01-01 10:00:03] [Error] failed",
        "[Mon Jan 01 10:00:05.1 2024] [core:error] failed",
        "2024-01-01 10:00:02 info 0 ERROR",
        '[10/Oct/2024:13:55:36 +0000] "GET /ERROR HTTP/1.1" 200',
    ]
    (found,) = computed({"a.log": "\n".join(lines)})
    assert pairs(found.columns[0].commonest) == {"ERROR": 3, "INFO": 1}


def test_an_object_may_hold_records_by_their_ids(computed):
    users = {f"u/{n}": {"age": n, "tags": ["a", "b"]} for n in range(12)}
    (found,) = computed({"u.json": json.dumps({"version": 1, "users": users})})
    assert (found.pointer, found.records, found.columns[0].numbers.total) == ("/users", 12, 66)
    beside = computed({"v.json": json.dumps(users | {"rows": [1, 2, 3]})})
    assert beside[0].pointer == "/rows"


def test_no_recipe_is_given_for_a_file_that_jq_cannot_read(computed):
    (found,) = computed({"e.jsonl": as_lines([{"level": "error"}] * 2).encode("utf-16")})
    assert (found.errors, found.recipes) == (2, [])


def test_figures_with_one_unit_or_currency_are_numbers(computed):
    table = (
        "paid;cost;share;took;code\n$1,200.50;1.000,5 €;5%;900ms;7B2\n-$0.50;2,5 €;7.5 %;2s;8B3\n"
    )
    paid, cost, share, took, code = computed({"t.csv": table})[0].columns
    assert [each.numbers.total for each in (paid, cost, share)] == [1200, 1003, 12.5]
    assert (paid.notes, took.notes) == (["in $"], ["not summed, as it mixes ms, s"])
    assert took.numbers is code.numbers is None
