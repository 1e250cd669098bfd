from importlib import import_module
from pathlib import Path

from surestat.cli.examples import operators


def test_the_demo_runs_every_method_on_the_tables_that_it_leaves(run):
    done = run("demo")
    assert (done.status, done.err) == (0, "")
    for method in ("twosample", "conformal", "lifetest", "operators"):
        example = import_module(f"surestat.cli.examples.{method}")
        assert all(Path("surestat-demo", name).is_file() for name in example.tables())
        assert all(f"$ surestat {line}\n" in done.out for line in example.COMMANDS)
    assert done.out.count("Guarantee (") >= 5


def test_a_second_run_changes_no_file_of_the_users(run):
    first = run("demo a/b --only operators")
    assert run("demo a/b --only operators") == first
    files = sorted(Path("a/b").iterdir())
    assert len(files) > len(operators.tables())
    for file in files:
        file.write_text("mine")
    again = run("demo a/b --only operators")
    assert (again.status, again.out) == (0, first.out)
    assert again.err.count("was left as it is") == len(files)
    assert {file.read_text() for file in files} == {"mine"}


def test_a_file_is_not_a_folder(run):
    Path("a").touch()
    assert run("demo a").err == "error: a is a file. Name a folder for the demo.\n"
