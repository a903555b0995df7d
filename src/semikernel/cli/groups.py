"""The summary's lines on clusters and on possible new classes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from semikernel.cli.summary import Summary, rest, shortened

if TYPE_CHECKING:
    from semikernel.evaluation.groups import Group

#: Groups that the summary lists for people; the JSON has all.
N_CLUSTERS, N_NEW_CLASSES = 20, 5
N_ROWS, MAX_CHARACTERS = 3, 90


def add_clusters(summary: Summary, clusters: Sequence["Group"], data: Any, encoder: Any) -> None:
    lines = []
    for number, group in enumerate(clusters[:N_CLUSTERS]):
        labels = shortened((f"{name} ({count:,})" for name, count in group.labels.items()), 4)
        size = f"{number}: {group.size:,} rows ({group.size / len(data):.0%})"
        lines += [f"{size}, labeled {labels}" if labels else size, *_details(group, data, encoder)]
    lines += rest(len(clusters) - N_CLUSTERS, "in --json")
    summary.add("Clusters", *lines, clusters=[_fields(group, data) for group in clusters])


def add_new_classes(summary: Summary, groups: Sequence["Group"], data: Any, encoder: Any) -> None:
    lines = ["no label has reached these rows; each group may be a new class"] if groups else []
    for group in groups[:N_NEW_CLASSES]:
        lines += [f"about {group.size:,} rows", *_details(group, data, encoder)]
    lines += rest(len(groups) - N_NEW_CLASSES, "in --json")
    summary.add("Unreached", *lines, new_classes=[_fields(group, data) for group in groups])


def _details(group: "Group", data: Any, encoder: Any) -> list[str]:
    """Its traits, and its typical rows with the text or image of the first."""
    typical = f"typical rows: {', '.join(map(str, data.row_numbers[group.typical[:N_ROWS]]))}"
    texts = [name for name, kind in encoder.kinds_.items() if kind in ("text", "embedding")]
    if texts and (text := data.X[texts[0]].iloc[group.typical[:1]].dropna().tolist()):
        text = " ".join(str(text[0]).split())
        typical += f' ("{text[:MAX_CHARACTERS]}{"..." * (len(text) > MAX_CHARACTERS)}")'
    return [f"   {line}" for line in (", ".join(group.traits), typical) if line]


def _fields(group: "Group", data: Any) -> dict[str, Any]:
    return {
        "rows": group.size,
        "labels": {str(name): count for name, count in group.labels.items()},
        "traits": group.traits,
        "typical_rows": data.row_numbers[group.typical].tolist(),
    }
