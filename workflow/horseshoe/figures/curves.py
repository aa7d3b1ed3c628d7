"""Runs over the course of training."""

from matplotlib.figure import Figure

from horseshoe.figures.style import (
    BASELINE_KEY,
    BASELINES,
    MOST_PANELS,
    PALETTE,
    Sheet,
    condition_key,
    legend,
    panels,
    percent_axis,
    seed_lines,
    set_name,
    step_axis,
    title,
)


def curves(sheet: Sheet) -> Figure:
    groups = sheet.rows("curves", sheet.focus)
    validation = sheet.rows("curves", "validation") if sheet.focus != "validation" else {}
    figure, axes = panels(len(groups), 2 if len(groups) == 4 else max(3, round(len(groups) ** 0.5)))
    for axis, (name, rows) in zip(axes, groups.items(), strict=False):
        if name in validation:
            seed_lines(axis, sheet, validation[name], "step", "accuracy", color="0.8", lw=0.5)
        seed_lines(axis, sheet, rows, "step", "accuracy")
        percent_axis(axis, f"{set_name(sheet.focus)} accuracy")
        step_axis(axis)
        title(axis, name)
    if validation:
        legend(figure, {"validation": {"color": "0.8"}})
    return figure


def examples(sheet: Sheet) -> Figure:
    """The runs with the least, the median and the most total variation."""
    runs, points = sheet.tables["runs"], sheet.rows("curves", sheet.focus)
    runs = runs[(runs.eval_set == sheet.focus) & runs.condition.isin(points)]
    ranked = runs.dropna(subset="total_variation").sort_values("total_variation")
    places = {"Least": 0, "Median": len(ranked) // 2, "Most": -1} if len(ranked) else {}
    figure, axes = panels(len(places))
    for axis, (word, place) in zip(axes, places.items(), strict=False):
        run = ranked.iloc[place]
        rows = points[run.condition]
        seed_lines(axis, sheet, rows[rows.seed == run.seed], "step", "accuracy", lw=1.2, alpha=1)
        percent_axis(axis, f"{set_name(sheet.focus)} accuracy")
        step_axis(axis)
        title(axis, f"{word} total variation: {run.total_variation:.3f} (seed {run.seed})")
    return figure


def dynamics(sheet: Sheet) -> Figure:
    figure, axes = panels(4, 2, size=(3.8, 2.6))
    shown = [
        ("validation", "learning_rate"),
        ("validation", "accuracy"),
        ("validation", "loss"),
        (sheet.focus, "accuracy"),
    ]
    for axis, (eval_set, column) in zip(axes, shown, strict=True):
        for rows in sheet.rows("curves", eval_set).values():
            seed_lines(axis, sheet, rows, "step", column)
        step_axis(axis)
    axes[0].set_ylabel("Learning rate")
    percent_axis(axes[1], "Validation accuracy")
    axes[2].set_ylabel("Training loss (nats a token)")
    percent_axis(axes[3], f"{set_name(sheet.focus)} accuracy")
    if len(sheet.names) > 1:
        legend(figure, condition_key(sheet))
    return figure


def learning(sheet: Sheet) -> Figure:
    """Accuracy and loss, side by side, for a translator or an acceptor."""
    groups = dict(list(sheet.rows("curves").items())[:MOST_PANELS])
    scores = sheet.rows("runs", "validation")
    acceptor = "count_check" in sheet.tables["runs"]
    figure, axes = panels(2 * len(groups), 4, size=(3, 2.3))
    colours = {"train": PALETTE[7], "validation": PALETTE[0]}
    for left, right, (name, rows) in zip(axes[::2], axes[1::2], groups.items(), strict=False):
        validation = rows[rows.eval_set == "validation"]
        seed_lines(right, sheet, validation, "step", "loss", color=colours["train"])
        seed_lines(right, sheet, validation, "step", "eval_loss", color=colours["validation"])
        for eval_set, points in rows[rows.eval_set.isin(colours)].groupby("eval_set"):
            seed_lines(left, sheet, points, "step", "accuracy", color=colours[eval_set])
        for column, style in BASELINES.items() if acceptor else ():
            left.axhline(scores[name][column].mean(), **style)
        percent_axis(left, "Accuracy" if acceptor else "Valid translations")
        right.set(ylabel="Loss (nats)", ylim=(0, None))
        for axis in (left, right):
            step_axis(axis)
            title(axis, name)
    entries = {name: {"color": colour} for name, colour in colours.items()}
    legend(figure, entries | (BASELINE_KEY if acceptor else {}))
    return figure
