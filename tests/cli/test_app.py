"""How any command starts and ends."""

import logging
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import dask.array as da
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dask.distributed import LocalCluster

from surestat import InputError
from surestat._core.data.partitions import to_partitions
from surestat.cli import _app
from surestat.cli._options.common import Output, Reading

COMMANDS = [
    "demo",
    "compare",
    "predict",
    "lifetest",
    "plan",
    "learn-kernel",
    "learn-dynamics",
    "reproduce",
]
LIFETEST = "lifetest t.csv --time time --failed failed --tested tested"
CELLS = "time;tested;failed\n500;20;3\n1.000;20;9\n2.000;20;15\n"


@pytest.fixture
def run_with_table(run):
    Path("t.csv").write_text(CELLS.replace(".", ""))
    return run


def process(code, **options):
    return subprocess.Popen(
        [sys.executable, "-c", f"import sys; from surestat.cli import main; {code}"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        **options,
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_a_description_and_an_example(run, command):
    (line,) = (line for line in run("--help").out.splitlines() if f"│ {command} " in line)
    assert len(line.split()) > 5
    assert f"Example: surestat {command}" in run(f"{command} --help").out


def test_help_imports_no_numerics():
    code = f"[main([c, '--help']) for c in {COMMANDS}]; main(['--help'])"
    child = process(f"{code}; sys.exit(bool({{'numpy', 'polars'}} & set(sys.modules)))")
    child.communicate()
    assert child.returncode == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compar a b", 'Did you mean "compare"'),
        ("predict t.csv t.csv", "--target"),
        ("compare a/1.pq a/2.pq b/1.pq", "Put a glob in quotes"),
        (f"{LIFETEST} --decimal dot", '"point", "comma"'),
        (LIFETEST.replace("t.csv", "u.csv"), "no file u.csv"),
        (LIFETEST.replace("--time time", "--time [/b]\x1b"), r"'[/b]\x1b'"),
        (f"{LIFETEST} --report t.csv", "it is read as input"),
        (f"{LIFETEST} --report notes.txt", "FILE.html"),
        ("lifetest none.csv --time a --failed b --report no/r.html", "there is no folder no"),
        ("predict none.csv none.csv --target y --out p.docx", "'.parquet'"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(run_with_table, line, message):
    done = run_with_table(line)
    assert (done.status, done.out) == (2, "")
    assert done.err.startswith("error: ")
    assert done.err.count("\n") == 1
    assert message in done.err


def test_reading_options_reach_the_reader(run_with_table):
    clean = run_with_table(f"{LIFETEST} --json")
    Path("t.csv").write_text(CELLS)
    assert "row 3, column 'time': '1.000' is ambiguous" in run_with_table(LIFETEST).err
    assert run_with_table(f"{LIFETEST} --json --decimal comma") == clean


def test_a_warning_goes_once_to_standard_error_and_into_the_report(run):
    Path("t.csv").write_text(CELLS.replace(".", ""), encoding="utf-16")
    done = run(f"{LIFETEST} --report r.html")
    assert (done.status, done.err.count("warning: t.csv was read as UTF-16")) == (0, 1)
    page = Path("r.html").read_text(encoding="utf-8")
    assert "t.csv was read as UTF-16" in page
    assert f"surestat {LIFETEST}" in page


@pytest.mark.parametrize(
    ("error", "status", "shown"),
    [(KeyboardInterrupt, 130, ""), (MemoryError, 2, "error: "), (ZeroDivisionError, 70, "Traceba")],
)
def test_how_a_broken_off_run_ends(run, monkeypatch, error, status, shown):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("surestat.files.open_table", fail)
    done = run(LIFETEST)
    assert (done.status, done.err[:7]) == (status, shown)


@pytest.mark.parametrize(("error", "kept"), [(KeyboardInterrupt, True), (BrokenPipeError, False)])
def test_outputs_are_replaced_only_once_the_whole_run_is_done(run, monkeypatch, error, kept):
    def fail(*_):
        raise error

    pl.DataFrame({"x": range(30), "y": [i * i % 7 for i in range(30)]}).write_csv("t.csv")
    outputs = [Path("p.csv"), Path("r.html")]
    for path in outputs:
        path.write_text("mine")
    monkeypatch.setattr(Output, "show", fail)
    with pytest.raises(error):
        _app.run(shlex.split("predict t.csv t.csv --target y --out p.csv --report r.html"))
    assert [path.read_bytes() == b"mine" for path in outputs] == [kept, kept]
    assert len(list(Path().iterdir())) == 3


@pytest.mark.parametrize("line", [LIFETEST, "--help"])
def test_a_closed_pipe_ends_quietly(run_with_table, line):
    child = process(f"sys.exit(main({line.split()}))")
    child.stdout.close()
    with child.stderr:
        assert (child.stderr.read(), child.wait()) == (b"", 141)


def test_letters_survive_an_ascii_locale(run):
    Path("t.csv").write_text(
        "time,tested,failed,温\n1,20,3,1\n2,20,9,1\n1,20,8,2\n2,20,15,2\n", "utf-8"
    )
    arguments = ascii([*LIFETEST.split(), "--stress", "温:linear"])
    child = process(f"sys.exit(main({arguments}))", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "温" in child.communicate()[0].decode()
    assert child.returncode == 0


def test_parquet_batches_are_read_by_the_workers_of_a_scheduler(cluster, tmp_path):
    for part in range(3):
        pl.DataFrame({"x": [part]}).write_parquet(tmp_path / f"{part}.parquet")
    reading = Reading(scheduler=cluster.scheduler_address)
    with reading.cluster():
        seen = reading.rows(tmp_path).map(lambda batch: (batch["x"].to_list(), os.getpid()))
    assert [value for values, _ in seen for value in values] == [0, 1, 2]
    assert os.getpid() not in {pid for _, pid in seen}


def test_a_malformed_scheduler_address_is_bad_input(cluster):
    address = cluster.scheduler_address.replace("tcp:", "nonsense:")
    with pytest.raises(InputError, match="Cannot reach --scheduler"):
        Reading(scheduler=address).cluster().__enter__()


@pytest.fixture
def shell(run):
    """Predict 3,000 rows, with a warning, after some shell settings and with redirections."""
    table = pl.DataFrame({"x": range(3000), "y": [i * i % 7 for i in range(3000)]})
    table.write_csv("t.csv")
    table.with_columns(extra=0).write_csv("new.csv")
    code = "import sys; from surestat.cli import main; sys.exit(main())"
    command = shlex.join([sys.executable, "-B", "-u", "-c", code])

    def shell(before, after):
        line = f"{before}; {command} predict t.csv new.csv --target y --model ridge {after}"
        return subprocess.run(["bash", "-c", line], capture_output=True, text=True)

    return shell


@pytest.mark.parametrize("ending", ["> p.csv", "--out p.parquet", "--out p.xlsx", ">&-"])
def test_output_that_cannot_be_written_whole_gets_a_message_and_status_2(shell, ending):
    done = shell("ulimit -f 20", ending)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("error: ")
    assert "Traceback" not in done.stderr
    assert {path.name for path in Path().iterdir()} <= {"t.csv", "new.csv", "p.csv"}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is that of Linux")
def test_a_small_job_fits_a_gigabyte_of_address_space(shell):
    done = shell("export OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=2; ulimit -v 1000000", "")
    assert (done.returncode, done.stdout.count("\n")) == (0, 3001)


def test_times_at_a_fixed_offset_are_read(shell):
    times = pa.array([0], pa.timestamp("us", "+05:30"))
    pq.write_table(pa.table({"x": [1], "at": times}), "new.parquet")
    done = shell("mv new.parquet new.csv", "--keep at")
    assert done.stdout.splitlines()[1].startswith("1970-01-01T00:00:00.000000+0000,")


def test_with_standard_error_closed_warnings_stay_out_of_the_table(shell):
    done = shell(":", "2>&-")
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 3001)
    assert done.stdout.startswith("prediction,")


def test_a_cluster_that_goes_away_gets_one_message(monkeypatch):
    monkeypatch.setattr("surestat.cli._options.cluster._CONNECT_SECONDS", 2)

    def lose(cluster):
        with Reading(scheduler=cluster.scheduler_address).cluster():
            assert not logging.getLogger("distributed.client").isEnabledFor(logging.ERROR)
            cluster.close()
            to_partitions(da.ones(4, chunks=2)).map(len)

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        LocalCluster(n_workers=1, processes=False, **options) as cluster,
        pytest.raises(InputError, match="stopped, or lost its workers"),
    ):
        lose(cluster)


def documented_options():
    """Yield each option that a page names, with the commands that the page is about."""
    root = Path(__file__).parents[2]
    methods = {
        "twosample": ["compare"],
        "conformal": ["predict"],
        "lifetest": ["lifetest", "plan"],
        "operators": [name for name in COMMANDS if name.startswith("learn-")],
    }
    for page in [root / "README.md", *sorted((root / "docs").rglob("*.md"))]:
        paragraphs = page.read_text(encoding="utf-8").split("\n\n")
        text = "\n".join(part for part in paragraphs if "python -m" not in part)
        for option in sorted(set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text)) - {"--help"}):
            yield page.name, option, [*methods.get(page.parent.name, COMMANDS), "demo"]


def test_every_documented_option_exists():
    arguments = {name: _app.app[name].assemble_argument_collection() for name in COMMANDS}
    known = {name: {n for each in arguments[name] for n in each.names} for name in COMMANDS}
    documented = list(documented_options())
    assert len(documented) > 50
    assert [
        (page, option)
        for page, option, commands in documented
        if not any(option in known[command] for command in commands)
    ] == []
