"""What a task's two grammars make of each other."""

from collections import Counter, defaultdict

import numpy as np

from horseshoe.data.drawing import ambiguous, disambiguating, sample_rows, task_pool
from horseshoe.data.task import load_task

SAMPLES = 5_000


def describe_task(name: str) -> list[str]:
    task = load_task(name)
    pool, marker = task_pool(task), task.description.marker
    lines = [f"{task.name}: {task.grammar.name} against {task.rival.name}", "", "Templates:"]
    templates = Counter(str(form.cell) for form in pool)
    lines += [f"  {cell}: {count:,}" for cell, count in sorted(templates.items())]
    scored = {form: weight for form, weight in pool.items() if form.cell.marker == marker}
    if not scored:
        return [*lines, f"Warning: no source ends with '{marker}'. Mend `marker`."]

    examples = defaultdict(list)
    for row in sample_rows(scored, SAMPLES, np.random.default_rng(0)):
        if ambiguous(task, row):
            examples["ambiguous (the rival gives the same target)"].append(row)
        elif disambiguating(task, row):
            examples["disambiguating (the rival differs at the scored token)"].append(row)
        elif task.rival_targets(row.source):
            examples["unused (the rival differs only elsewhere)"].append(row)
        else:
            examples["unused (the rival cannot parse the source)"].append(row)
    lines += ["", f"Of {SAMPLES:,} sampled '{marker}' examples:"]
    for outcome, rows in sorted(examples.items()):
        row = rows[0]
        words = [f"[{w}]" if n == row.scored else w for n, w in enumerate(row.target.split())]
        lines += [f"  {len(rows):,} ({len(rows) / SAMPLES:.1%}) are {outcome}"]
        lines += [f"      source   {row.source}", f"      target   {' '.join(words)}"]
        lines += [f"      rival    {' '.join(t)}" for t in task.rival_targets(row.source)[:1]]
    found = {outcome.split()[0] for outcome in examples}
    if "ambiguous" not in found:
        lines.append("Warning: the rival never agrees, so there is nothing to train on.")
    if "disambiguating" not in found:
        lines.append(
            "Warning: the rival always agrees at the scored token, so there is no OOD set."
        )
    return lines
