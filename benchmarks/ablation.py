"""What each mechanism and tuned constant of the default estimators earns.

A variant switches one off, or gives it a neutral value, and then runs on the same rows and labels
as the default. The tables give the change in percent of two losses: above 0, the variant is worse.
"""

import warnings
from contextlib import ExitStack
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
from common import in_processes, parse, print_table
from trials import TASKS
from variants import VARIANTS

from semikernel.auto import RowIndex
from semikernel.auto.stacking import Stack

#: A change in these modules takes a new index; one in those leaves the stack as it is.
INDEXING = "index.", "members.standard."
AFTER_STACKING = "calibration.", "fitting.", "metric_learning.", "propagation.", "evaluation."


def changed(names):
    stack = ExitStack()
    for name, value in names.items():
        package = "semikernel" if name.startswith("evaluation.") else "semikernel.auto"
        stack.enter_context(mock.patch(f"{package}.{name}", value))
    return stack


def remembered_stack(stacks, index, labels, members):
    if (key := (index.key, labels.numbers.tobytes(), labels.codes.tobytes())) not in stacks:
        stacks[key] = Stack(index, labels, members)
    return stacks[key]


def measure(options, task, kind, name):
    """For each variant and trial on one set, the log ratio of its losses to the default's."""
    warnings.simplefilter("ignore")
    X, trials = TASKS[task].trials(options, kind, name)
    index, records, same_stack = RowIndex(X), [], {"fitting.Stack": partial(remembered_stack, {})}
    with changed(same_stack):
        default = [losses(index) for _, losses in trials]
    for variant, names, kinds in VARIANTS[task]:
        is_asked = not options.only or any(word in variant for word in options.only)
        if not is_asked or (kinds and kind not in kinds):
            continue
        is_late = all(name.startswith(AFTER_STACKING) for name in names)
        with changed(names | same_stack if is_late else names):
            own = RowIndex(X) if any(name.startswith(INDEXING) for name in names) else index
            for (group, losses), before in zip(trials, default, strict=True):
                records.append((variant, group, name, *np.log(losses(own) / before)))
    return records


def print_changes(task, records):
    losses = TASKS[task].losses
    runs = pd.DataFrame(records, columns=["variant", "group", "set", *losses])
    groups = sorted(set(runs["group"]))

    def line(variant, part):
        sets = 100 * part.groupby(["group", "set"])[losses].mean()
        overall = (f"{column.mean():+.1f} ± {column.sem():.1f}" for _, column in sets.items())
        first = sets[losses[0]]
        means = first.groupby("group").mean()
        by_group = (f"{means[group]:+.1f}" if group in means else "" for group in groups)
        worst = f"{first.max():+.0f} ({first.idxmax()[1].split('/')[-1]})"
        return variant, *overall, *by_group, worst

    header = ["Variant", *losses, *groups, "Worst set"]
    print_table(header, (line(*pair) for pair in runs.groupby("variant", sort=False)))


def configure(parser):
    parser.add_argument("--only", nargs="+", help="the variants that have one of these words")
    parser.add_argument("--kinds", nargs="+", help="such as tables, texts, numbers or shapes")
    parser.add_argument("--draws", type=int, default=1)


if __name__ == "__main__":
    options = parse(__doc__, TASKS, configure)
    for task in options.parts:
        sets = [pair for pair in TASKS[task].sets if not options.kinds or pair[0] in options.kinds]
        results = in_processes(measure, [(options, task, *pair) for pair in sets])
        print(f"\n## {task}\n")
        print_changes(task, [record for records in results for record in records])
