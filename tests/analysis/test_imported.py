import random

import pandas as pd
import pytest

from horseshoe.analysis.imported import read_curves
from horseshoe.errors import HorseshoeError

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
    "run,500,2000\na,0.25,0.875\nb,0.005,1\n",
    "variant,step,OOD (%)\na,500,25\na,2000,87.5\nb,500,0.5\nb,2000,100\n",
]


@pytest.fixture
def read(tmp_path):
    def run(text, metric="ood"):
        (tmp_path / "my curves.csv").write_text(text)
        curves, notes = read_curves(tmp_path / "my curves.csv", metric)
        assert list(curves) == ["run", "step", "eval_set", "accuracy"]
        assert set(curves["eval_set"]) == {metric}
        return list(curves.drop(columns="eval_set").itertuples(index=False)), " ".join(notes)

    return run


@pytest.mark.parametrize("text", FORMS)
def test_every_form_gives_the_same_curves(read, text):
    assert read(text)[0] == POINTS


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("_step,iteration,ood\n1,5,0.5", "The step is the column 'iteration'"),
        ("step,ood\n1,0.5", "a single run"),
        ("step,a,b\n1,40,0.2\n2,90,0.9", "never pass 1%; check that they are not fractions: b"),
        ("step,a,b\n1,40,50", "read as percentages"),
        ("step,a,b\n1,0.4,0.5\n2,0.4,", "Gaps were dropped"),
        ("step,a,b\n1,0.4,0.5\n2,0.4,", "unequal length, from 1 to 2"),
        ("step,a,b\n1,,0.5\n2,0.4,", "not all evaluated at the same steps"),
        ("step,a,a\n1,0.4,0.5", "share a name"),
        ("step,ood\n1,0.4\n1,0.4", "repeats"),
        ("Step,a - ood,b - ood\n1,0.4,", "left out: b"),
        ("Step,a - ood,a - ood__MIN\n1,0.4,0.1", "average several runs"),
    ],
)
def test_assumptions_are_stated(read, text, note):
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
        ("step,ood\n1,0.5\n1,0.6", ":3: run 'run' has a second value at step 1; line 2"),
        ("step,ood\n1,0.5\n2,oops", ":3: 'oops' in column 'ood' is not a number"),
        ("step,a,b,c\n1,0.5,0.5,#DIV/0!\n2,0.5,0.5,0.5", ":2: '#DIV/0!'"),
        ("step,ood\n1,0.5\n2,inf", ":3: 'inf'"),
        ("step,ood\n1,-0.5", ":2: -0.5 in column 'ood' is not an accuracy"),
        ("step,ood\n1,0.5\n2,1.2", ":3: 1.2 is above 1"),
        ("step,ood\n1,0.5\n2,0.6\n3,0.7\n4,80", ":5: 80 is above 1"),
        ("step,ood\n1,0,5", ":2: has 3 cells"),
        ("step,ood\n1.000,0.5\n2.000,0.6", ":2: .* decimals or thousands"),
        ("step,ood\n1.5,0.5", ":2: the step '1.5'"),
        ("step,ood\n1e30,0.5", ":2: the step"),
        ("step,ood\n1,0.5\nTotal,0.5", ":3: the step 'Total'"),
        ("run,step,ood\na,1,0.5\n,2,0.5", ":3: 'run' is empty"),
    ],
)
def test_faults_name_the_place(read, text, message):
    with pytest.raises(HorseshoeError, match=message):
        read(text)


def test_our_own_parquet(tmp_path):
    rows = [
        (condition, seed, 10, name, accuracy, 2.5)
        for condition in ("x", "y")
        for seed in (0, 1)
        for name, accuracy in (("ood", 1 / 3), ("validation", 1.0))
    ]
    columns = ["condition", "seed", "step", "eval_set", "accuracy", "loss"]
    pd.DataFrame(rows, columns=columns).to_parquet(tmp_path / "curves.parquet")
    curves, _ = read_curves(tmp_path / "curves.parquet", "ood")
    assert list(curves["run"]) == ["x/0", "x/1", "y/0", "y/1"]
    assert set(curves["accuracy"]) == {1 / 3}
    assert curves["step"].dtype == "int64"
    with pytest.raises(HorseshoeError, match="Did you mean 'validation'"):
        read_curves(tmp_path / "curves.parquet", "valid")


def test_published_export(published):
    curves, _ = read_curves(published / "murty2023" / "all_test_scores_lm.csv", "test_aux")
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


def test_a_damaged_table_is_refused_in_words_or_gives_tidy_curves(read):
    generator = random.Random(0)
    usable = 0
    for _ in range(800):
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
    assert usable > 50
