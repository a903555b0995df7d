"""The page for labeling."""

import re

import pandas as pd
import pytest
from browsing import MARKUP, TABLE, TOPICS, TRUTH, answer, drag, go_to, key_of, shown_row, tile_rows
from playwright.sync_api import expect

import semikernel as sk
from semikernel import workflow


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
    row = answer(page, "2")
    assert blank.labels.y[row] == [*dict.fromkeys(given.values())][1]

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
            answer(tab, key_of(tab, "login"))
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
    tile_rows(page)
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text(f"{len(rows) - 2} rows labeled billing")
    expected = ["billing", "login", *["billing"] * 3, None, *["billing"] * (len(rows) - 6)]
    assert loop.labels.y[rows].tolist() == expected
    assert loop.labels.origins[rows[0]] == "searched"
    assert loop.labels.rejected == {rows[5]: {"billing"}}
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".toast")).to_contain_text("Undone")
    assert loop.labels.is_labeled[rows].sum() == 1
    assert tile_rows(page) == [rows[0], *rows[2:]]
    expect(page.locator(".tile[aria-selected=true]")).to_have_attribute("data-row", str(rows[5]))
    page.keyboard.type("a class before all others\n")
    expect(page.get_by_label("Class to look for")).to_contain_text("before all others")
    expect(page.get_by_label("Class to look for")).to_have_value("billing")


def test_more_of_one_class_says_how_many_are_left_and_keeps_its_class(page, loop):
    go_to(page, "Label")
    page.get_by_role("button", name="More of a class").click()
    with page.expect_response(lambda sent: "login" in (sent.request.post_data or "")) as sampled:
        page.get_by_label("Class to look for").select_option("login")
    row = sampled.value.json()["cards"][0]["row"]
    expect(page.locator(".subject")).to_have_attribute("data-row", str(row))
    assert TRUTH[row] == "login"
    expect(page.locator(".note")).to_contain_text(re.compile(rf" {loop.find('login').left.high}\b"))
    rejected = answer(page, "0")
    assert loop.labels.rejected == {rejected: {"login"}}
    go_to(page, "Review")
    go_to(page, "Label")
    page.get_by_role("button", name="More of a class").click()
    expect(page.get_by_label("Class to look for")).to_have_value("login")
    page.keyboard.press("Control+z")
    expect(page.locator(".subject")).to_have_attribute("data-row", str(rejected))
    assert loop.labels.rejected == {}


@pytest.mark.firefox
def test_a_row_opens_and_shows_why_it_has_its_class(page, served, barriers):
    page.goto(f"{served[1]}#search?for=parcel")
    row = tile_rows(page)[0]
    page.locator(".tile .open").first.click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator(".details > .content")).to_contain_text(TABLE["message"][row])
    expect(dialog.locator(".why")).to_contain_text("Words for delivery")
    assert dialog.locator(".words .badge").first.inner_text() in TOPICS["delivery"].split()
    expect(dialog.locator(".tile .given")).to_have_text(["delivery"] * 5)
    assert barriers(page) == []
    page.keyboard.press("Escape")
    expect(page.locator(".tile").first).to_be_focused()
    expect(page.locator(".tile[aria-selected=true]")).to_have_count(0)
    page.keyboard.press("Shift+Enter")
    expect(dialog).to_be_visible()


def test_a_wrong_label_is_found_and_mended(page, loop):
    row = loop.labels.order[TRUTH[loop.labels.order] == "login"][0]
    loop.add_labels(row, "billing")
    go_to(page, "Label")
    page.get_by_role("button", name="Look wrong").click()
    expect(page.locator(".subject")).to_contain_text("the other labels speak against it")
    if (first := shown_row(page)) != row:  # a slip casts doubt on its nearest neighbor too
        answer(page, key_of(page, TRUTH[first]))
        assert first in loop.labels.kept
    assert shown_row(page) == row
    expect(page.locator(".choice", has_text="keep")).to_contain_text("billing")
    expect(page.locator(".choice.best")).to_contain_text("login")
    answer(page, key_of(page, "login"))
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
    row = answer(page, key_of(page, "delivery"))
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
    assert page.locator(".drawer .trait").first.inner_text().split()[0] in " ".join(TOPICS.values())
    expect(page.locator(".drawer .tally")).to_contain_text("Their labels")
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


def test_a_late_status_does_not_lead_away_from_a_link_that_was_just_followed(page, served):
    page.goto(f"{served[1]}#review?name=login")
    expect(page.locator("h2.title")).to_have_text("login")
    # As after a merge: the class has gone, and a status comes before the next view has opened.
    page.evaluate("""async () => {
        const { session } = await import("./scripts/label/session.js");
        location.replace("#review?name=billing");
        const { status } = session;
        session.status = { ...status, classes: [] };
        session.onStatus(session.status);
        session.status = status;
    }""")
    expect(page.locator("h2.title")).to_have_text("billing")


def test_a_class_is_split_by_labeling_its_rows_again(page, loop, served):
    rows = loop.labels.order[loop.labels.y[loop.labels.order] == "login"]
    loop.add_labels(rows[:2], "mixed")
    expect(page.locator(".census")).to_contain_text("mixed")
    page.goto(f"{served[1]}#review?name=mixed")
    page.get_by_role("button", name="Split or retire").click()
    page.get_by_role("button", name="Label them again").click()
    expect(page.locator(".subject")).to_contain_text("Was mixed")
    again = [answer(page, f"{name}\n") for name in ("locked", "reset")]
    expect(page.locator(".subject")).to_contain_text("No row waits")
    assert sorted(again) == sorted(rows[:2])
    assert loop.labels.y[again].tolist() == ["locked", "reset"]


def test_an_audit_goes_from_its_forecast_to_an_export_with_a_guarantee(
    page, loop, folder, barriers
):
    before = (folder / "mail.csv").read_bytes()
    expect(page.locator(".curve")).to_be_visible()
    expect(page.locator(".census tbody tr")).to_have_count(3)
    page.get_by_role("button", name="20%").click()
    page.get_by_role("link", name="Audit rows").click()
    expect(page.locator(".audit")).to_contain_text("accepted at an error of at most 20%")
    assert (len(loop.labels.audit), barriers(page)) == (0, [])
    page.get_by_role("button", name="Audit 100 rows").dblclick()
    expect(page.locator(".note")).to_have_text("0 of 100 rows done")
    expect(page.locator(".choice")).to_have_text([re.compile(r"^\d[a-z]+$")] * 3)
    rows = [answer(page, f"{TRUTH[shown_row(page)]}\n") for _ in range(3)]
    assert loop.labels.audit[:3].tolist() == rows
    expect(page.locator(".note")).to_have_text("3 of 100 rows done")
    expect(page.locator(".side .advice")).to_contain_text("Finish the audit")
    more = loop.labels.audit[4:]
    loop.add_labels(more, TRUTH[more])
    shown_row(page)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".audit")).to_contain_text("99 of its 100 rows are answered. You skipped 1")
    page.get_by_role("button", name="Answer the skipped rows").click()
    answer(page, f"{TRUTH[shown_row(page)]}\n")
    expect(page.locator(".side .advice")).to_contain_text("The audit accepts")

    page.get_by_role("link", name="See the result").click()
    page.reload()
    expect(page.get_by_role("button", name="20%")).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="Export").click()
    expect(page.locator(".written li")).to_have_count(3)
    summary = "Written: 145 rows with their own label, 155 with the model.*at most 20% of them"
    expect(page.get_by_text(re.compile(summary))).to_be_visible()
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
        "label?strategy=class": ".choice",
        "grid": ".confirming .tile",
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


def test_a_range_whose_ends_read_the_same_is_left_out(served, open_tab):
    texts = open_tab(served[1], "#progress").evaluate("""async () => {
        const { accuracyFigure } = await import("./scripts/label/summary.js");
        const { leftInWords } = await import("./scripts/label/views/captions.js");
        const figure = (high) => accuracyFigure({ accuracy: { value: 0.5, low: 0.499, high } });
        const left = (high) => leftInWords({ name: "login", value: 3, low: 3, high }, 100);
        return [figure(0.501).textContent.trim(), figure(0.6).textContent, left(3), left(8)];
    }""")
    assert texts == [
        "50%",
        "50% likely 50% to 60%",
        "About 3 more of login are left.",
        "About 3 more of login are left, likely 3 to 8.",
    ]
