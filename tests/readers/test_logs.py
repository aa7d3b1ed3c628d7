"""Reading accuracy curves from logs, in every supported layout."""

import random
import sys

import numpy as np
import pandas as pd
import pytest

from horseshoe.analysis.logged_curves import analyse_curves, tables_to_draw
from horseshoe.errors import HorseshoeError
from horseshoe.readers.logs import Options, read_curves

POINTS = [("a", 500, 0.25), ("a", 2000, 0.875), ("b", 500, 0.005), ("b", 2000, 1.0)]
FORMS = [
    "run,step,ood,loss\nb,2000,1,3\na,500,0.25,9\na,2000,.875,4\nb,500,5e-3,7\n",
    "Name,Global Step,metric,value\na,500,ood,0.25\na,500,loss,9\na,2k,ood,0.875\n"
    "b,500.0,ood,0.005\nb,2e3,ood,1\n",
    "My results\n# by me\n\nStep;a;b;mean\n500;25,0;0,5;12,75\n;;;\n2.000;87,5;100;93,75\n",
    'step,a,b\n500,25%,0.5 %\n1000,,n/a\n"2,000",87.5%,100%\n',
    "\tepoch\ta_ood\tb_ood\ta_loss\n0\t500\t0.25\t0.005\t9\n1\t2 000\t0.875\t1\t4\n",
    '"tokens","a - _step","a - ood","a - ood__MIN","b - ood","b - loss"\n'
    '"500","1","0.25","0.25","0.005","7"\n"2000","2","0.875","0.875","1","3"\n',
    "id,step,a,b\n1,500,0.25,0.005\n2,1000,,\n3,2000,0.875,1\n",
    "run,500,2000\na,0.25,0.875\nb,0.005,1\n",
    ",metric,500,2k\na,ood,0.25,0.875\na,loss,9,4\nb,ood,0.005,1\n",
    '{"run": "a", "step": 500, "ood": 0.25}\n{"run": "a", "step": 600, "loss": 3}\n'
    '{"run": "a", "step": 2000, "ood": 0.875}\n{"run": "b", "step": 500, "ood": 5e-3}\n'
    '{"run": "b", "step": 2000, "ood": 1}',
    "variant,step,OOD (%)\na,500,25\na,2000,87.5\nb,500,0.5\nb,2000,100\n",
]


@pytest.fixture
def read(tmp_path):
    def run(text, metric="ood", **options):
        (tmp_path / "my curves.csv").write_text(text)
        curves, notes = read_curves([tmp_path / "my curves.csv"], Options(metric, **options))
        assert list(curves) == ["run", "step", "eval_set", "accuracy"]
        assert set(curves["eval_set"]) == {metric}
        return list(curves.drop(columns="eval_set").itertuples(index=False)), " ".join(notes)

    return run


@pytest.mark.parametrize("text", FORMS)
def test_every_layout_gives_the_same_curves(read, text):
    assert read(text)[0] == POINTS


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("_step,iteration,ood\n1,5,0.5", "The step is the column 'iteration'"),
        ("step,ood\n1,0.5", "a single run"),
        ("step,a,b\n1,40,50", "read as percentages"),
        ("step,a,b\n1,0.4,0.5\n2,0.4,", "Gaps were dropped"),
        ("step,seed 1,seed 1\n1,0.4,0.5", "share a name"),
        ("step,ood\n1,0.4\n1,0.4", "logged again"),
        ("Step,a - ood,b - ood\n1,0.4,", "left out: b"),
    ],
)
def test_notes_say_how_a_file_was_read(read, text, note):
    assert note in read(text)[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header names a step"),
        ("run,step,ood\n", "no rows"),
        ("run,step,odd,loss\na,1,0.5,2", "Did you mean 'odd'"),
        ("step,odd,main\n1,0.5,0.5", "Did you mean 'odd'"),
        ("step,test_acc,val_acc\n1,0.5,0.5", "Choose from: test_acc, val_acc"),
        ("Step,a - odd,a - odd__MIN\n1,0.5,0.5", "Did you mean 'odd'"),
        ("step,split,ood\n1,dev,0.5\n2,test,0.5", "mixes several values of 'split'"),
        ("step,ood,ood\n1,0.5,0.6", "two columns"),
        ("step,ood\n1,0.5\n1,0.6", ":3: 'run' has step 1 after step 1"),
        ("Step,a - ood,a - ood__MIN\n1,0.4,0.1", ":2: .* averages several runs"),
        ("step,ood\n1.000,0.5\n1.500,0.6", ":2: .* decimals or thousands"),
        ("step;ood\n1.000;0.5\n2.000;0.6", ":2: .* decimals or thousands"),
        ("examples,0,1\n100,0.5,0.6\n200,0.7,0.8", "--step-column or as --run-column"),
        ("run,100,200\na,0.5,0.6\nMean,0.5,0.6", ":3: 'Mean' looks like a summary"),
        ("seed,step,ood\n1,5,0.5\nstd,5,0.1", ":3: 'std' looks like a summary"),
        ("step,ood\n1,0.5\n2,oops", ":3: 'oops' is not an accuracy"),
        ("step,a,b,c\n1,0.5,0.5,#DIV/0!\n2,0.5,0.5,0.5", ":2: '#DIV/0!'"),
        ("step,ood\n1,0.5\n2,inf", ":3: 'inf'"),
        ("step,ood\n1,-0.5", ":2: '-0.5' is not an accuracy"),
        ("step,ood\n1,0.5\n2,1.2", ":3: '1.2' is above 1"),
        ("step,ood\n1,0.5\n2,0.6\n3,0.7\n4,80", ":5: '80.0' is above 1"),
        ("step,precision,recall\n1,0.5,0.5", "--runs"),
        ("step,step,ood\n1,2,0.5", "two columns are named 'step'"),
        ("step,train_ood,eval_ood\n1,0.5,0.5", "are runs: 'train_ood', 'eval_ood'"),
        ("examples,ood\n1,0.5", "--step-column"),
        ("step,ood\n1,0,5", ":2: has 3 cells"),
        ("step,ood\n1.000,0.5\n2.000,0.6", ":2: .* decimals or thousands"),
        ("step,ood\n1.5,0.5", ":2: '1.5' is not a step"),
        ("step,ood\n1e30,0.5", ":2: '1e30' is not a step"),
        ("step,ood\n1,0.5\nTotal,0.5", ":3: 'Total' is not a step"),
        ("run,step,ood\na,1,0.5\n,2,0.5", ":3: .* 'run' is empty"),
    ],
)
def test_errors_name_the_line_and_cause(read, text, message):
    with pytest.raises(HorseshoeError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("seen,step,a,b\n500,1,0.25,0.005\n2000,2,0.875,1", {"step_column": "seen"}),
        ("step,a,b,decay\n500,0.25,0.005,0.1\n2000,0.875,1,0.1", {"runs": ("[ab]",)}),
        ("step,a,b,decay\n500,0.25,0.005,0.1\n2000,0.875,1,0.1", {"runs": ("b", "a")}),
        ("step,a,b\n500,25,0.5\n2000,87.5,100", {"scale": "percent"}),
        (FORMS[0].replace("run", "job"), {"run_columns": ("job",)}),
    ],
)
def test_options_override_the_inferred_layout(read, text, options):
    assert read(text, **options)[0] == POINTS


@pytest.mark.parametrize(
    ("header", "runs"),
    [
        ("seed 1,Seed_2,momentum", ["Seed_2", "seed 1"]),
        ("0,1,mean", ["0", "1"]),
        ("gru-run1,gru-run2,lr", ["gru-run1", "gru-run2"]),
        ("ood_s1,ood_s2,seconds", ["s1", "s2"]),
        ("gru_ood,lstm_ood,gru_loss,lstm_loss", ["gru", "lstm"]),
    ],
)
def test_columns_named_like_a_series_are_runs(read, header, runs):
    points, _ = read(f"step,{header}\n1" + ",0.5" * len(header.split(",")))
    assert points == [(run, 1, 0.5) for run in runs]


@pytest.mark.parametrize(
    ("header", "metric"),
    [
        ("seed 1,seed 2,seconds", "ood"),
        ("seed 1,seed 2,baseline", "ood"),
        ("seed1,seed2,seed1_hours", "ood"),
        ("seed1_loss,seed2_loss", "ood"),
        ("a,b,t", "ood"),
        ("scratch,pretrained,hours", "ood"),
        ("a_ood,b_ood,best_ood", "ood"),
        ("ood_exact,ood_seconds", "ood"),
        ("short_acc,long_acc,short_loss,long_loss", "acc"),
        ("seed1_train_acc,seed1_val_acc", "acc"),
    ],
)
def test_columns_that_may_not_be_runs_need_the_runs_option(read, header, metric):
    text = f"step,{header}\n1" + ",0.5" * len(header.split(","))
    with pytest.raises(HorseshoeError, match="--runs"):
        read(text, metric)
    first = header.split(",")[0]
    assert read(text, metric, runs=(first,))[0] == [(first, 1, 0.5)]


def test_runs_in_columns_may_be_grouped_by_a_column(read):
    text = "size,step,x,y\nbig,1,0.1,0.2\nsmall,1,0.3,0.4"
    points, _ = read(text, runs=("*",), run_columns=("size",))
    assert points == [
        ("big/x", 1, 0.1),
        ("big/y", 1, 0.2),
        ("small/x", 1, 0.3),
        ("small/y", 1, 0.4),
    ]


@pytest.mark.parametrize(
    ("text", "metric"),
    [
        ("step,a,b\n1,40,0.5\n2,90,1", "ood"),
        ("step,a,b\n1,40%,0.5\n2,90%,1", "ood"),
        ("run,step,ood\na,1,40\na,2,90\nb,1,0.5\nb,2,1", "ood"),
        ("step,val,ood\n1,40,0.5\n2,100,1", "ood"),
        ("step,short,long\n1,40,0.5\n2,100,1", "long"),
        ("step,split,acc\n1,train,40\n1,ood,0.5\n2,train,90\n2,ood,1", "ood"),
        ("Step,b - train_acc,b - ood\n1,40,0.5\n2,100,1", "ood"),
    ],
)
def test_small_values_beside_percentages_need_their_scale(read, text, metric):
    with pytest.raises(HorseshoeError, match="--scale percent"):
        read(text, metric)
    assert [point[2] for point in read(text, metric, scale="percent")[0][-2:]] == [0.005, 0.01]


def test_losses_and_counts_do_not_affect_the_inferred_scale(read):
    text = "step,ood,val_loss,seconds,bleu,grad_acc,n_test\n1,0.5,9,30,20,4,50\n2,1,3,60,40,4,60"
    assert read(text)[0] == [("run", 1, 0.5), ("run", 2, 1)]
    text = "step,eval_set,accuracy,gradient_norm\n1,near-miss,0.5,30\n2,near-miss,1,3"
    assert read(text, "near-miss")[0] == [("run", 1, 0.5), ("run", 2, 1)]
    assert [point[2] for point in read("step,a,b\n1,40,0\n2,90,0")[0]] == [0.4, 0.9, 0, 0]


def log_of(steps):
    return "step,ood\n" + "".join(f"{step},{row / 100}\n" for row, step in enumerate(steps))


@pytest.mark.parametrize(
    "steps",
    [
        [1, 2, 3, 3, 4],
        [1, 2, 3, 4, 2, 3, 4, 5],
        [1, 2, 3, 4, 3, 4],
        [1, 2, 3, 4, 5, 3, 4, 3, 4, 5, 6],
        [0, 0, 1, 2],
        [1, 2, 3, 3],
        [3, 2, 1],
        [3, 4, 1, 2],
        [10, 100, 20, 200],
    ],
)
def test_a_resumed_or_unsorted_log_is_one_run_with_its_last_values(read, steps):
    last = {step: row / 100 for row, step in enumerate(steps)}
    assert read(log_of(steps))[0] == [("run", *point) for point in sorted(last.items())]


@pytest.mark.parametrize(
    "steps",
    [
        [1, 2, 3, 1, 2, 3],
        [1, 2, 3, 1, 2, 3, 4, 5],
        [1, 1, 2, 2, 3, 3],
        [1, 1, 2, 2, 3, 4, 5, 6],
        [1, 2, 2, 3, 3, 4, 4],
        [0, 1, 2, 3, 1, 2, 3],
        [1, 2, 3, 4, 2],
        [2, 4, 6, 3, 6, 9],
        [2, 4, 6, 3, 5, 7],
    ],
)
def test_several_runs_under_one_name_are_refused(read, steps):
    with pytest.raises(HorseshoeError, match=r"csv:\d+: .* several runs.*--run-column"):
        read(log_of(steps))


def test_a_column_that_changes_where_the_steps_go_back_may_name_runs(read):
    text = "rate,step,ood\n0.1,1,0\n0.1,2,0.25\n0.3,2,0.5\n0.3,3,1"
    with pytest.raises(HorseshoeError, match=r"--run-column\. Unused columns: 'rate'"):
        read(text)
    assert [point[0] for point in read(text, run_columns=("rate",))[0]] == ["0.1"] * 2 + ["0.3"] * 2


def test_a_text_column_does_not_split_a_run(read):
    points, _ = read("phase,step,ood\nwarm,1,0\nwarm,2,0\nmain,3,1\nmain,4,1")
    assert {point[0] for point in points} == {"run"}


def test_a_no_break_space_or_a_repeated_header_does_not_split_a_run(read):
    text = "run,step,ood\nmy run,1,0.5\nrun, step, ood\nmy\u00a0run,2,0.75"
    assert read(text)[0] == [("my run", 1, 0.5), ("my run", 2, 0.75)]


def test_percentages_below_two_need_their_scale(read):
    assert read("step,ood\n1,0.5\n2,3.5")[0] == [("run", 1, 0.005), ("run", 2, 0.035)]
    assert read("step,ood\n1,0.5\n2,1.5", scale="percent")[0] == [
        ("run", 1, 0.005),
        ("run", 2, 0.015),
    ]


def test_files_are_told_apart_by_their_folders_and_share_a_scale(tmp_path):
    paths = [tmp_path / name / "log.csv" for name in "ab"]
    for path, value in zip(paths, (80, 0.5), strict=True):
        path.parent.mkdir()
        path.write_text(f"step,ood\n1,{value}")
    with pytest.raises(HorseshoeError, match="holds percentages, but"):
        read_curves(paths, Options("ood"))
    curves, _ = read_curves(paths, Options("ood", scale="percent"))
    assert curves.set_index("run")["accuracy"].to_dict() == {"a/log": 0.8, "b/log": 0.005}
    with pytest.raises(HorseshoeError, match="given twice"):
        read_curves(paths[:1] * 2, Options("ood"))


def test_a_long_log_is_measured_in_full_and_thinned_for_drawing(tmp_path):
    values = np.random.default_rng(0).integers(10_000, size=(3, 17_000)) / 10_000
    lines = (f"model-{r},{s * 100},{v},2.5\n" for (r, s), v in np.ndenumerate(values))
    (tmp_path / "log").write_text("run,step,ood,loss\n" + "".join(lines))
    curves, _ = read_curves([tmp_path / "log"], Options("ood"))
    tables = analyse_curves(curves, None, stability_from=0)
    runs = tables["runs"]
    assert list(runs["total_variation"]) == pytest.approx(abs(np.diff(values)).sum(1) / 17_000)
    drawn = tables_to_draw(tables)
    assert list(drawn["curves"].groupby("run")["accuracy"].last()) == list(values[:, -1])
    assert drawn["notes"]["note"].iloc[-1] == "One evaluation in 2 is drawn. All were measured."


def write_events(folder, points, start=0):
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    writer = EventFileWriter(str(folder))
    for time, (step, value) in enumerate(points, start):
        event = Event(step=step, wall_time=time)
        event.summary.value.add(tag="ood", simple_value=value)
        event.summary.value.add(tag="loss", simple_value=3.5)
        event.summary.value.add(tag="weights").histo.num = 1
        writer.add_event(event)
    writer.close()


def test_tensorboard_events(tmp_path):
    write_events(tmp_path / "a", [(500, 0.25), (2000, 0.1)])
    write_events(tmp_path / "a", [(2000, 0.875)], start=10)
    write_events(tmp_path / "b", [(500, 0.005), (2000, 1)])
    for paths in ([tmp_path], [tmp_path / "a", tmp_path / "b"]):
        curves, notes = read_curves(paths, Options("ood"))
        assert list(curves.drop(columns="eval_set").itertuples(index=False)) == POINTS
        assert "the last value counts" in " ".join(notes)
    curves, _ = read_curves(list((tmp_path / "b").iterdir()), Options("ood"))
    assert list(curves["accuracy"]) == [0.005, 1]


def test_two_runs_in_one_folder_of_events_are_refused(tmp_path):
    write_events(tmp_path, [(1, 0.25), (2, 0.5)])
    write_events(tmp_path, [(1, 0.5), (2, 1)], start=10)
    with pytest.raises(HorseshoeError, match="a folder of its own"):
        read_curves([tmp_path], Options("ood"))
    assert len(read_curves(list(tmp_path.iterdir()), Options("ood"))[0]) == 4


def test_unreadable_events_give_an_error_message(tmp_path, monkeypatch):
    with pytest.raises(HorseshoeError, match="holds no TensorBoard event files"):
        read_curves([tmp_path], Options("ood"))
    (tmp_path / "events.out.tfevents.1").write_text("something else altogether")
    with pytest.raises(HorseshoeError, match="has no rows"):
        read_curves([tmp_path], Options("ood"))
    monkeypatch.setitem(sys.modules, "tensorboard.util.tensor_util", None)
    with pytest.raises(HorseshoeError, match=r"horseshoe\[tensorboard\]"):
        read_curves([tmp_path], Options("ood"))


def test_horseshoes_own_curves_table_is_read(tmp_path):
    rows = [
        (condition, seed, 10, name, accuracy, 2.5)
        for condition in ("x", "y")
        for seed in (0, 1)
        for name, accuracy in (("ood", 1 / 3), ("validation", 1.0))
    ]
    columns = ["condition", "seed", "step", "eval_set", "accuracy", "loss"]
    pd.DataFrame(rows, columns=columns).to_parquet(tmp_path / "curves.parquet")
    curves, _ = read_curves([tmp_path / "curves.parquet"], Options("ood"))
    assert list(curves["run"]) == ["x/0", "x/1", "y/0", "y/1"]
    assert set(curves["accuracy"]) == {1 / 3}
    assert curves["step"].dtype == "int64"
    with pytest.raises(HorseshoeError, match="Did you mean 'validation'"):
        read_curves([tmp_path / "curves.parquet"], Options("valid"))


def test_a_published_wandb_export(published):
    path = published / "murty2023" / "all_test_scores_lm.csv"
    curves, _ = read_curves([path], Options("test_aux"))
    runs = curves.groupby("run")["accuracy"]
    variation = runs.apply(lambda accuracy: accuracy.diff().abs().sum() / len(accuracy))
    assert runs.ngroups == 20
    assert variation.median() == pytest.approx(0.09634, abs=5e-6)
    assert runs.last().median() == pytest.approx(0.95405)
    assert (~runs.last().between(0.05, 0.95)).sum() == 11


PIECES = [*',;\t\n"#%.-_ 019ke²', " - ", "nan", "step", "run", "ood", "metric", "1e400", "__MIN"]


def mutate(text, generator):
    for _ in range(generator.randint(1, 3)):
        at = generator.randrange(len(text) + 1)
        piece = generator.choice(["", generator.choice(PIECES), generator.choice(PIECES)])
        text = text[:at] + piece + text[at + generator.choice([0, 0, 1, 4]) :]
    return text


def test_a_randomly_damaged_table_gives_an_error_message_or_valid_curves(read):
    generator = random.Random(0)
    usable = 0
    for _ in range(150):
        text = mutate(generator.choice(FORMS), generator)
        try:
            points, _ = read(text)
        except HorseshoeError as error:
            assert "my curves.csv" in str(error), text
            continue
        usable += 1
        keys = [point[:2] for point in points]
        assert keys == sorted(set(keys)), text
        assert all(step >= 0 and 0 <= accuracy <= 1 for _, step, accuracy in points), text
    assert usable > 10
