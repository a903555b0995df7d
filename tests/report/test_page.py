import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_blobs
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness

from semikernel import LabelingLoop, SemiKernelClassifier
from semikernel.evaluation import Group, assess
from semikernel.report import write_report
from semikernel.report.plots import embed_2d
from semikernel.workflow import export

MARKUP = '</title></style><img src="x.png" id="injected"> {{ 7 * 7 }} & Ünï'


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    X, y = make_blobs(240, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    y[7] = (y[7] + 1) % 3
    labels = np.array([MARKUP, "b", "c", None])[np.where(np.arange(240) < 45, y, -1)]
    table = pd.DataFrame({MARKUP: MARKUP, "long": "w" * 5000}, index=np.arange(240) + 2)
    model = SemiKernelClassifier().fit(X, labels)
    path = tmp_path_factory.mktemp("report") / "report.html"
    options = {"next_rows": [100, 200], "table": table, "title": MARKUP}
    options["new_classes"] = [Group(np.arange(150, 170), 20, np.array([150]), [MARKUP])]
    write_report(path, model, X, labels, assess(model, X, labels), **options)
    return path


@pytest.fixture
def page(browser, report):
    with browser.new_page() as page:
        page.goto(report.as_uri())
        yield page


def test_the_page_shows_the_model(page):
    assert page.locator("circle.point").count() == 240
    assert page.locator("circle.labeled").count() == 45
    assert page.locator("#classes tbody tr").count() == 3
    assert page.locator("#kernels tr").count() >= 1
    assert "90% interval" in page.inner_text("#accuracy")
    assert page.locator("#suspects td:nth-child(2)").all_inner_texts() == ["9"]
    assert page.locator("#next td:nth-child(2)").all_inner_texts() == ["102", "202"]
    assert page.locator("#new-classes td").all_inner_texts()[:3] == ["20", MARKUP, "152"]


def test_the_users_text_stays_text_and_nothing_is_fetched(page, report):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.reload()
    assert requests == [report.as_uri()]
    assert page.locator("#injected, script").count() == 0
    assert page.title() == page.inner_text("h1") == MARKUP
    assert MARKUP in page.inner_text("#classes")
    assert f"{MARKUP} {MARKUP}" in page.inner_text("#next")


@pytest.mark.firefox
def test_the_map_answers_the_pointer(page):
    def style(selector, name):
        return page.eval_on_selector(selector, f"point => getComputedStyle(point).{name}")

    by_class = style("circle.c1", "fill")
    assert by_class != style("circle.c2", "fill")
    page.click("label:has(#by-confidence)")
    assert style("circle.c1", "fill") != by_class
    page.hover("#classes tr.c1")
    assert float(style("circle.c2", "opacity")) < float(style("circle.c1", "opacity"))
    page.click(".pin.suspect path", force=True)
    assert page.url.endswith("#suspect-1")


@pytest.mark.parametrize("width", [380, 1280])
def test_the_page_fits_the_window(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0.0], [1.0], [0.1]], ["a", "b", None]),
        ([[0.0, 1.0], [1.0, 0.0]] * 10, ["a", "b"] * 10),
        (np.arange(200.0).reshape(100, 2), [*range(30), *[None] * 70]),
    ],
    ids=["three rows", "all labeled and repeated", "more classes than colors"],
)
def test_odd_data_gets_a_whole_page(tmp_path, X, y):
    model = SemiKernelClassifier().fit(X, y)
    write_report(tmp_path / "report.html", model, X, y, assess(model, X, y))
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert text.count("<circle") == len(y)
    assert "nan" not in text


def test_the_map_keeps_neighbors_better_than_principal_components():
    X = load_digits().data[:600]
    assert trustworthiness(X, embed_2d(X)) > 0.96 > trustworthiness(X, PCA(2).fit_transform(X))


def test_the_page_names_leaks_reasons_confusions_and_what_is_accepted(browser, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(400, 2)), columns=["noise", MARKUP])
    truth = np.where(frame[MARKUP] + random.normal(0, 0.5, 400) > 1, "rare", "common")
    y = np.where(np.arange(400) < 80, truth, None)
    loop = LabelingLoop(frame.assign(refund=np.where(pd.notna(y), 5.0, np.nan)), y)
    with pytest.warns(UserWarning, match="refund"):
        export(loop, tmp_path / "out.csv", report=tmp_path / "report.html", max_error=0.1)
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert "refund gives the label away" in page.locator(".notice").first.inner_text()
        assert page.locator("#columns td").first.inner_text() == MARKUP
        assert page.inner_text("#accuracy h2") == "Balanced accuracy"
        assert "rare" in page.inner_text("#confusions")
        assert "It takes 100 more audit rows" in page.inner_text("#accepted")
