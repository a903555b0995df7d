"""Which columns of a table a model may use, and as what."""

from collections.abc import Collection, Mapping
from typing import Any

from semikernel.core.errors import InputError
from semikernel.encoding.frames import columns_like, find_column
from semikernel.labeling.outputs import several


def column_kinds(
    names: Collection[str],
    columns: Mapping[str, Any] | None = None,
    ignore: Collection[str] = (),
    use: Collection[str] = (),
    target: str | None = None,
) -> dict[str, Any]:
    """The `columns` parameter of an estimator, for a frame with these `names` besides `target`."""

    def find(name: str, setting: str) -> str:
        if target and not columns_like(name, names) and columns_like(name, [target]):
            raise InputError(
                f"{target!r} holds the labels, so it is never a feature. Drop it from `{setting}=`."
            )
        return find_column(name, names)

    def fields(record: str) -> list[str]:
        return [] if record in names else [n for n in names if n.startswith(f"{record}.")]

    def listed(values: Collection[str], setting: str) -> list[str]:
        parts = (p for v in several(values) for p in ([v] if v in names else v.split(",")))
        return [name for part in parts for name in fields(part) or [find(part, setting)]]

    typed = {find(name, "columns"): kind for name, kind in (columns or {}).items()}
    used = set(listed(use, "use") or names)
    unused = dict.fromkeys((name for name in names if name not in used), "ignore")
    return unused | typed | dict.fromkeys(listed(ignore, "ignore"), "ignore")
