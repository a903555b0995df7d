"""The page for labeling. The tests share one server, since its worker takes seconds to start."""

import numpy as np
import pandas as pd
import pytest
from browsing import TOPICS, answer, drag, go_to, messages, shown_row, tile_rows
from playwright.sync_api import expect

import semikernel as sk
from semikernel import workflow

MARKUP = '<img src="x.png" id="injected"> {{ 7 * 7 }} & Ünï'
TABLE, TRUTH = messages()
TABLE.loc[0, "message"] = f"{MARKUP} invoice"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, browser):
    """Each browser starts from a new folder, and so with a new server."""
    folder = tmp_path_factory.mktemp("labeling")
    TABLE.to_csv(folder / "mail.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def served(folder):
    loop = sk.LabelingLoop.from_file(folder / "mail.csv", "kind")
    with loop.serve(wait=False) as server:
        yield loop, server.url


def with_true_labels(loop, count):
    """Change only what differs, which spares the worker a fit."""
    wanted, rows = np.full(300, None), np.setdiff1d(np.arange(1, 300), loop.labels.audit)[:count]
    wanted[rows] = TRUTH[rows]
    differs = wanted != loop.labels.y
    loop.add_labels(differs, wanted[differs], "given")
    return loop


@pytest.fixture
def blank(served):
    return with_true_labels(served[0], 0)


@pytest.fixture
def loop(served):
    return with_true_labels(served[0], 45)


@pytest.fixture
def page(loop, served, open_tab):
    """The page, once the model has caught up."""
    page = open_tab(served[1], "#progress")
    expect(page.locator(".panels .activity")).to_have_text("The model is up to date")
    yield page
    page.goto("about:blank")  # hands its rows back


@pytest.mark.firefox
def test_from_no_labels_to_guesses_by_keyboard_alone(blank, served, open_tab):
    page, given = open_tab(served[1]), {}
    while len(set(given.values())) < 3 or len(given) < 6:
        name = TRUTH[shown_row(page)]
        typed = name[:3].upper() if name in given.values() else name
        given[answer(page, f"{typed}\n")] = name
    assert {row: blank.labels.y[row] for row in blank.labels.order} == given
    assert set(blank.labels.origins[list(given)]) == {"suggested"}

    expect(page.locator(".side .activity")).to_have_text("The model is up to date")
    skipped = shown_row(page)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".subject")).not_to_have_attribute("data-row", str(skipped))
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".subject")).to_have_attribute("data-row", str(skipped))
    expect(page.locator(".choice").first).to_contain_text("%")
    second = page.locator(".choice .chip").nth(1).inner_text()
    row = answer(page, "2")
    assert blank.labels.y[row] == second

    page.reload()
    shown_row(page)
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".subject")).to_have_attribute("data-row", str(row))
    assert blank.labels.y[row] is None


def test_naming_a_group_starts_a_class(blank, served, open_tab):
    page = open_tab(served[1])
    page.get_by_role("link", name="See the groups").click()
    group = page.locator(".group").first
    expect(group.locator(".tile")).to_have_count(5)
    rows = tile_rows(page)[:5]
    assert group.locator(".badge").first.inner_text().split()[0] in " ".join(TOPICS.values())
    group.locator(".tile").last.click()
    page.keyboard.type("found\n")
    expect(group).to_contain_text("Its labels:found4")
    assert blank.labels.y[rows].tolist() == ["found"] * 4 + [None]


def test_two_tabs_get_different_rows(page, loop, served, open_tab):
    go_to(page, "Label")
    other = open_tab(served[1])
    for _ in range(3):
        assert shown_row(page) != shown_row(other)
        for tab in page, other:
            answer(tab, "1")
    assert len(loop.labels.order) == 45 + 6
    for tab in page, other:
        go_to(tab, "Grid")
    assert set(tile_rows(page)).isdisjoint(tile_rows(other))
    other.goto("about:blank")


@pytest.mark.firefox
def test_a_grid_is_corrected_and_confirmed_together(page, loop):
    go_to(page, "Grid")
    rows = tile_rows(page)
    assert (TRUTH[rows] == "billing").mean() > 0.9
    expect(page.locator(".tile").first).to_be_focused()
    expect(page.locator(".tile").last).to_be_in_viewport(ratio=1)
    for key in "ArrowRight", "Space":
        page.keyboard.press(key)
    page.keyboard.type("log\n")
    expect(page.locator(".tile")).to_have_count(len(rows) - 1)
    page.locator(f".tile[data-row='{rows[5]}']").click()
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text(f"{len(rows) - 2} rows labeled billing")
    expected = ["billing", "login", *["billing"] * 3, None, *["billing"] * (len(rows) - 6)]
    assert loop.labels.y[rows].tolist() == expected
    assert loop.labels.origins[rows[0]] == "searched"
    assert loop.labels.rejected == {rows[5]: {"billing"}}
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".toast")).to_contain_text("Undone")
    assert loop.labels.is_labeled[rows].sum() == 1


def test_more_of_one_class(page):
    go_to(page, "Label")
    page.get_by_role("button", name="More of a class").click()
    with page.expect_response(lambda sent: "login" in (sent.request.post_data or "")) as dealt:
        page.get_by_label("Class to look for").select_option("login")
    row = dealt.value.json()["cards"][0]["row"]
    expect(page.locator(".subject")).to_have_attribute("data-row", str(row))
    assert TRUTH[row] == "login"


def test_a_wrong_label_is_found_and_mended(page, loop):
    row = loop.labels.order[TRUTH[loop.labels.order] == "login"][0]
    loop.add_labels(row, "billing")
    go_to(page, "Label")
    page.get_by_role("button", name="Look wrong").click()
    expect(page.locator(".subject")).to_have_attribute("data-row", str(row))
    expect(page.locator(".choice").nth(1)).to_have_text("2billingkeep")
    answer(page, "1")
    assert (loop.labels.y[row], loop.labels.origins[row]) == ("login", "given")


@pytest.mark.firefox
def test_found_rows_are_labeled_and_markup_stays_text(page, loop):
    go_to(page, "Search")
    page.get_by_role("searchbox").fill("injected")
    page.keyboard.press("Enter")
    assert tile_rows(page) == [0]
    page.locator(".tile").click()
    page.get_by_role("combobox", name="Class").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator(".tile .chip")).to_have_text(MARKUP)
    expect(page.locator(".tile .text")).to_contain_text(MARKUP)
    assert loop.labels.y[0] == MARKUP
    for view in "Review", "Progress":
        go_to(page, view)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("#injected").count() == 0

    go_to(page, "Search")
    page.get_by_role("searchbox").fill("parcel items>7")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Label one by one").click()
    row = answer(page, "1")
    assert "parcel" in TABLE["message"][row]
    assert TABLE["items"][row] > 7


@pytest.mark.firefox
def test_the_map_zooms_and_its_lasso_takes_the_rows_inside(page):
    def circle(left, right):
        corners = [(left, 0.5), (left, 0.01), (right, 0.01), (right, 0.99), (left, 0.99)]
        drag(page, ".chart canvas", corners)
        return int(page.inner_text(".drawer > h2").split()[0].replace("No", "0"))

    go_to(page, "Map")
    assert circle(0.01, 0.99) == 300
    assert len(tile_rows(page)) == 24
    on_the_left = circle(0.01, 0.5)
    assert 0 < on_the_left < 300
    assert circle(0.5, 0.99) == 300 - on_the_left
    page.get_by_role("button", name="Zoom in").click(click_count=2)
    assert circle(0.01, 0.99) < 300


@pytest.mark.firefox
def test_classes_are_renamed_and_merged(page, loop):
    counts = loop.labels.counts
    go_to(page, "Review")
    for old, new in ("login", "Access"), ("delivery", "access"):
        page.get_by_role("link", name=old).click()
        page.get_by_role("button", name="Rename or merge").click()
        page.keyboard.type(f"{new}\n")
        expect(page.locator("h2.title")).to_have_text("Access")
    merged = counts["login"] + counts["delivery"]
    assert loop.labels.counts == {"Access": merged, "billing": counts["billing"]}
    page.keyboard.press("Control+z")
    expect(page.get_by_role("link", name="delivery")).to_be_visible()
    assert loop.labels.counts["delivery"] == counts["delivery"]


def test_an_audit_hides_the_guess_and_lets_rows_be_accepted_and_exported(page, loop, folder):
    before = (folder / "mail.csv").read_bytes()
    expect(page.locator(".curve")).to_be_visible()
    expect(page.locator(".census tbody tr")).to_have_count(3)
    page.get_by_role("button", name="20%").click()
    with page.expect_response("**/api/deal") as dealt:
        page.get_by_role("link", name="Audit rows").click()
    assert dealt.value.json()["cards"][0]["guesses"] == []
    expect(page.locator(".choice")).to_have_text([f"{n}{c}" for n, c in enumerate(TOPICS, 1)])
    rows = [answer(page, f"{TRUTH[shown_row(page)]}\n") for _ in range(3)]
    assert loop.labels.audit[:3].tolist() == rows
    more = loop.suggest(47, audit=True)
    loop.add_labels(more, TRUTH[more])

    go_to(page, "Progress")
    page.get_by_role("button", name="20%").click()
    page.get_by_label("Leave the rows blank").check()
    page.get_by_role("button", name="Export").click()
    expect(page.locator(".written li")).to_have_count(3)
    settings = {"labels": folder / "mail.kind.labels", "max_error": 0.2, "estimate": False}
    workflow.label(folder / "mail.csv", "kind", folder / "direct.csv", **settings)
    exported, direct = (pd.read_csv(folder / name) for name in ("mail_labeled.csv", "direct.csv"))
    assert list(exported) == list(direct)
    assert (exported["kind_predicted"] == direct["kind_predicted"]).mean() > 0.98
    assert (exported["kind_predicted"] == TRUTH).mean() > 0.9
    assert sk.load(folder / "mail.skm").score(TABLE, TRUTH) > 0.95
    assert "<html" in (folder / "mail_report.html").read_text(encoding="utf-8")
    assert (folder / "mail.csv").read_bytes() == before


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 768)])
@pytest.mark.firefox
def test_each_view_fits_and_has_no_barriers(page, served, barriers, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 900})
    landmarks = {
        "label": ".choice",
        "grid": ".sieve .tile",
        "groups": ".group .tile",
        "search?for=parcel": "mark",
        "map": ".legend",
        "review": ".review .tile",
        "progress": ".census",
    }
    for place, landmark in landmarks.items():
        page.goto(f"{served[1]}#{place}")
        expect(page.locator(landmark).first).to_be_visible()
        assert page.evaluate("document.querySelector('main').scrollWidth") <= width, place
        assert barriers(page) == [], place
