"""Other systems' libraries are played by controllers that behave as threadpoolctl reports them."""

import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from semikernel.core import threads


class ProcessWideOpenMP:
    """As on Windows, where a limit set by one thread holds for all."""

    user_api, num_threads = "openmp", 4
    prefix = filepath = "vcomp"

    def set_num_threads(self, limit):
        self.num_threads = limit

    def info(self, *_, **__):
        return {name: getattr(self, name) for name in ("user_api", "prefix", "num_threads")}


def libraries(monkeypatch, **controllers):
    """Only these, by their API."""

    def select(api):
        controller = ThreadpoolController().select(user_api=api)
        controller.lib_controllers = controllers.get(api, controller.lib_controllers)
        return controller

    found = {api: select(api) for api in ("blas", "openmp")}
    monkeypatch.setattr(threads, "_libraries", found.get)


def test_a_process_wide_limit_ends_with_the_pool(monkeypatch):
    openmp = ProcessWideOpenMP()
    libraries(monkeypatch, blas=[], openmp=[openmp])
    assert set(threads.thread_map(lambda _: openmp.num_threads, range(20))) == {1}
    assert openmp.num_threads == 4
    with pytest.raises(ZeroDivisionError):
        list(threads.thread_map(lambda n: 1 / n, [1, 0]))
    assert openmp.num_threads == 4


@pytest.mark.parametrize("limit", [1, 3])
def test_limits_apply_where_blas_cannot_be_asked(monkeypatch, limit):
    import sklearn.cluster  # noqa: F401 (loads its OpenMP)

    libraries(monkeypatch, blas=[])
    with threadpool_limits(limit):
        assert threads.n_workers() == limit
