"""Labeling every row of a file."""

from collections.abc import Callable
from typing import Any

from semikernel.core.errors import InputError
from semikernel.core.options import File, with_option_keywords
from semikernel.io.sources import on_workers
from semikernel.labeling.dataset import Dataset
from semikernel.labeling.devices import place
from semikernel.labeling.export import Labeled, checked_output, export
from semikernel.labeling.loop import Loop
from semikernel.labeling.options import ClassOptions, DatasetOptions, PredictionOptions
from semikernel.labeling.outputs import required_target

__all__ = ["Labeled", "export", "label"]


def _mssksc(seed: int) -> Any:
    from semikernel.spectral import MSSKSC

    return MSSKSC(random_state=seed)


def _neural(seed: int) -> Any:
    from semikernel.neural import NeuralKernelClassifier

    return NeuralKernelClassifier(random_state=seed)


#: The methods besides "auto". Each is imported on use, since one needs an extra.
METHODS: dict[str, Callable[[int], Any]] = {"mssksc": _mssksc, "neural": _neural}


@with_option_keywords
def label(
    file: File,
    target: str | None = None,
    output: File | None = None,
    *,
    model: File | None = None,
    report: File | None = None,
    method: str = "auto",
    max_error: float | None = None,
    estimate: bool = True,
    overwrite: bool = False,
    random_state: int = 0,
    dask: str | None = None,
    added: PredictionOptions,
    classes: ClassOptions,
    options: DatasetOptions,
) -> Labeled:
    """Label every row of a table from the few that have a label, as `semikernel label` does.

    Of a large table only the labeled rows and a sample are held. With `dask`, the address of a
    scheduler, its workers read `file` and write the folder `output`, both of Parquet files.
    The other options are those of `export`, `ClassOptions` and `DatasetOptions`.
    """
    if method not in ("auto", *METHODS):
        raise InputError(f"`method=` is auto, {' or '.join(METHODS)}, not {method!r}.")
    if dask is not None and (method != "auto" or options.embed or options.features):
        raise InputError('`dask=` needs `method="auto"`, without `embed=True` or `features=`.')
    if options.tune and method != "auto":
        raise InputError(f'`tune=True` needs `method="auto"`, not {method}.')
    output = checked_output(output, file, [model, report], [file], overwrite, dask is not None)
    target, estimator = required_target(target, file), None
    if method != "auto":
        estimator = METHODS[method](random_state)
        options = place(estimator, options)
    with on_workers(dask, file, target) as workers:
        data = Dataset(file, target, sample_seed=random_state, workers=workers, options=options)
        if not model and not report:
            data.require_unlabeled()
        return export(
            Loop(data, random_state, classes, estimator),
            output,
            model=model,
            report=report,
            max_error=max_error,
            estimate=estimate,
            overwrite=overwrite,
            added=added,
        )
