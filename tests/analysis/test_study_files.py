"""Runs and tables that are damaged, moved or from a release."""

from pathlib import Path

import pandas as pd
import pytest
from constructed import RELEASED, released, store, study_of

from horseshoe import HorseshoeError, load_tables
from horseshoe.analysis.study import analyse, write_study
from horseshoe.figures.study import draw_figure

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"format": 1', '{"format": 99}'])
def test_a_damaged_record_is_named_and_the_other_runs_count(text):
    good, bad = store(seed=0), store(seed=1)
    Path(bad.folder, "run.json").write_text(text)
    tables = analyse(study_of(good, bad))
    assert set(tables["runs"].seed) == {0}
    assert f"Delete {bad.folder} and run again" in tables["notes"].note[0]


def test_no_flipped_bit_changes_a_tables_values():
    write_study(study_of(store()), Path("results/s"))
    for path in list(Path("results/s").glob("*.parquet")):
        if path.stem not in ("runs", "curves"):
            path.unlink()
    path = Path("results/s/curves.parquet")
    clean, expected, refused = path.read_bytes(), load_tables("results/s")["curves"], 0
    pages = len(clean) - 8 - int.from_bytes(clean[-8:-4], "little")  # all before the footer
    for place in range(4, pages, 9):
        path.write_bytes(clean[:place] + bytes([clean[place] ^ 4]) + clean[place + 1 :])
        try:
            pd.testing.assert_frame_equal(load_tables("results/s")["curves"], expected)
        except HorseshoeError:
            refused += 1
    assert refused


def test_folders_are_found_from_anywhere_even_after_a_move(tmp_path, monkeypatch):
    write_study(study_of(store()), Path("results/s/partial"))
    assert pd.read_parquet("results/s/partial/runs.parquet").folder[0] == "results/runs/x/seed-0"
    Path("results").rename("moved")
    monkeypatch.chdir(tmp_path / "moved" / "s")
    for tables in (load_tables("partial"), load_tables(RELEASED / "own")):
        assert all(Path(folder, "run.json").exists() for folder in tables["runs"].folder)


@pytest.mark.parametrize(
    ("name", "score"), [("own", "first-word"), ("translate", "valid"), ("accept", "label")]
)
def test_released_runs_give_the_released_columns_and_values(name, score):
    write_study(released(name, score), Path("results", name))
    new = load_tables(f"results/{name}")
    corrected = {"outcome", "committed", "commit_step", "learned", "folder", "distance_from_half"}
    corrected |= {"stable", "final_accuracy", "lowest_accuracy"}
    for table, old in load_tables(RELEASED / name).items():
        assert set(old) <= set(new[table])
        if table in ("runs", "curves", "by_length", "bootstrap", "lengths", "breakdown"):
            same = [column for column in old if column not in corrected]
            pd.testing.assert_frame_equal(new[table][same].astype(old[same].dtypes), old[same])


def test_stale_tables_and_figures_are_deleted_and_a_users_files_are_kept():
    ours = [Path("results/s", name) for name in ("forks.csv", "figures/distance.png")]
    theirs = [Path("results/s", name) for name in ("forks.pdf", "figures/distance.svg")]
    ours[1].parent.mkdir(parents=True)
    for path in ours + theirs:
        path.touch()
    write_study(study_of(store()), Path("results/s"))
    assert [path.exists() for path in ours + theirs] == [False, False, True, True]


def test_a_figure_is_saved_where_asked_and_follows_tables_that_were_rewritten():
    for answers, accuracy in {"a" * 20: 1, "b" * 20: 0}.items():
        write_study(study_of(store(ood=answers)), Path("results/s"))
        draw_figure(Path("results/s"), "horseshoe", into=Path("elsewhere"))
        assert list(pd.read_csv("elsewhere/horseshoe.csv").final_accuracy) == [accuracy]
    assert not Path("results/s/figures").exists()
