"""The labeling loop as users start it: from rows in Python or from a file, and into the page."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from semikernel.auto import SemiKernelClassifier
from semikernel.core.errors import InputError
from semikernel.core.options import File, several, with_option_keywords
from semikernel.core.rows import draw_seed
from semikernel.core.types import Rows, Seed
from semikernel.labeling.dataset import Dataset
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.database import default_store
from semikernel.labeling.log.log import LabelLog
from semikernel.labeling.loop import Loop
from semikernel.labeling.options import ClassOptions, DatasetOptions
from semikernel.labeling.pool import ArrayPool, Pool

if TYPE_CHECKING:
    from semikernel.web import Server

__all__ = ["Dataset", "LabelLog", "LabelingLoop", "Labels", "default_store"]


class LabelingLoop(Loop):
    """Holds some rows, takes labels as they come, and keeps a model up to date with them.

    Rows are named by their position in X. Threads may share a loop, and adding a label never
    waits for a fit. Processes share their labels through a store.

    Of a large mapped array, or of a Dask array or frame, only the labeled rows and a sample are
    held. Suggestions then come from that sample, but audits and searches from all rows.

    Parameters
    ----------
    X, y, columns, class_weight, class_shares, unlabeled
        As for `SemiKernelClassifier`; `y` may be None, or have any number of labels.
    store
        A file that keeps the labels. It is created, or read and continued.
    estimator
        A classifier with `predict_proba`, in place of the default. It gets a frame as z-scores,
        and all rows have to be in memory. Suggestions still come from the default, which reasons
        and the page need too.
    groups
        For each row, its patient, day or the like. `assess` holds a group's labels out together.
    annotator_name
        The name under which changes are recorded; by default the system's user name.

    Attributes
    ----------
    log : LabelLog
        All that was decided about the rows, by whom and when.
    latest : Round or None
        The last fit, which may be behind the labels. Reading it never waits.

    Examples
    --------
    >>> from semikernel.datasets import make_two_moons
    >>> X, truth = make_two_moons(300, noise=0.05)
    >>> loop = LabelingLoop(X)
    >>> rows = loop.suggest(4)
    >>> _ = loop.add_labels(rows, truth[rows])
    >>> loop.model.score(X, truth)
    1.0
    """

    @with_option_keywords
    def __init__(
        self,
        X: Rows | Pool,
        y: Any = None,
        random_state: Seed = 0,
        *,
        store: File | None = None,
        estimator: Any = None,
        columns: Mapping[str, Any] | None = None,
        unlabeled: Any = "auto",
        groups: Any = None,
        annotator_name: str | None = None,
        classes: ClassOptions,
    ) -> None:
        seed = random_state if isinstance(random_state, int) else draw_seed(random_state)
        if isinstance(X, Pool):
            pool = X
        else:
            pool = ArrayPool(X, y, unlabeled, columns, groups, draw_seed(seed))
        if estimator is not None and pool.is_out_of_core:
            raise InputError(
                "`estimator=` needs all rows in memory. Give the loop a sample of them."
            )
        super().__init__(pool, seed, classes, estimator)
        self.log.annotator = annotator_name or self.log.annotator
        if store is not None:
            self.keep_in(store)

    @classmethod
    @with_option_keywords
    def from_file(
        cls,
        file: File,
        target: str | None = None,
        *,
        store: File | None = None,
        estimator: Any = None,
        random_state: Seed = 0,
        annotator_name: str | None = None,
        may_lack_target: bool = True,
        sample_seed: int | None = None,
        classes: ClassOptions,
        options: DatasetOptions,
    ) -> Self:
        """A loop on a table file or a folder of images, which is read as `Dataset` does."""
        if store is not None:  # it is read once, and needs all rows at hand
            others = [
                f for f in several(options.labels) if Path(f).resolve() != Path(store).resolve()
            ]
            options, sample_seed = replace(options, labels=others), None
        data = Dataset(
            file,
            target or "label",
            may_lack_target=may_lack_target,
            awaits_store=store is not None,
            sample_seed=sample_seed,
            options=options,
        )
        return cls(
            data,
            random_state=random_state,
            store=store,
            estimator=estimator,
            annotator_name=annotator_name,
            classes=classes,
        )

    def serve(self, **options: Any) -> "Server":
        """Label in the browser, or inline in a notebook. See `semikernel.web.serve`."""
        from semikernel import web  # the server takes a while to load

        if self.subsample:
            raise InputError("The page needs all rows in memory. Give the loop a sample of them.")
        if not isinstance(self.estimator, SemiKernelClassifier):
            raise InputError("The page needs the default classifier. Leave out `estimator=`.")
        return web.serve(self, **options)
