import numpy as np
import pytest

from benchmarks import harness
from benchmarks.pages import markdown_table, write_rows, write_section


def test_verdicts():
    assert harness.versus("", 1, "peer", 20, at_least=15).met
    slower = harness.versus("", 2, "peer", 1, at_least=1 / 3)
    assert (slower.met, slower.peer_wins, slower.ratio) == (True, True, "0.5x as fast")
    assert harness.overhead("", 4, "limit", 1, at_most=3).missed
    assert harness.alone("", 301, at_most=300, unit="MB").missed


def test_an_absent_peer_neither_meets_nor_misses_a_target():
    theirs = harness.peer_time("no_such_peer", lambda: None)
    assert harness.versus("", 1, "peer", theirs, at_least=2).met is None


def test_peak_memory_counts_the_job_and_not_its_input(tmp_path):
    held = np.ones(25_000_000)
    assert harness.peak_megabytes(lambda: held[:1_000_000] + 1) == pytest.approx(8, rel=0.01)
    assert 50 < harness.run_process(["-c", "b'x' * 50_000_000"], tmp_path).megabytes < 100


def test_a_section_is_rewritten_in_place(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Title\n")
    for name, text in [("a", "old"), ("b", "kept"), ("a", "new")]:
        write_section(page, name, text)
    assert page.read_text() == (
        "# Title\n\n<!-- a -->\nnew\n<!-- /a -->\n\n<!-- b -->\nkept\n<!-- /b -->\n"
    )


def test_tables_drop_empty_columns_and_escape_bars():
    assert markdown_table(["a", "b"], [["|x|", ""]]) == "| a |\n| --- |\n| \\|x\\| |"


def test_one_part_of_a_table_is_rewritten(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Title\n")
    write_section(page, "t", markdown_table(["part", "x"], [["a", "old"], ["b", "kept"]]))
    write_rows(page, "t", "a", [["2"], ["1"]])
    assert "| --- |\n| a | 2 |\n| a | 1 |\n| b | kept |\n<!-- /t -->" in page.read_text()


def test_a_baseline_has_only_the_libraries_that_the_command_loads(tmp_path):
    row, _ = harness.command_rows("--help", tmp_path, ["cyclopts", "numba"], repeats=1)
    assert row.against == "`import cyclopts`"
