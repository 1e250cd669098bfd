import re
from importlib import import_module
from pathlib import Path

from surestat.cli.examples import operators
from surestat.files import write_table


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


def test_the_readme_shows_what_its_commands_print(run):
    def wording(text):  # The last digits of a boosted model differ between platforms.
        return re.sub(r"\d+(\.\d+)?", "N", " ".join(text.split()))

    for method in ("twosample", "conformal", "lifetest", "operators"):
        for name, table in import_module(f"surestat.cli.examples.{method}").tables().items():
            write_table(table, Path(name))
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    examples = re.findall(r"```console\n\$ surestat (.*?)\n(.*?)```", readme, re.DOTALL)
    assert len(examples) == 4
    for line, answer in examples:
        assert wording(run(line).out).startswith(wording(answer))
