"""Double presses, second thoughts, stale tabs and other keyboards do no harm."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from browsing import TABLE, answer, go_to, key_of, shown_row, tile_rows
from playwright.sync_api import expect

import semikernel as sk

#: Presses again in the very moment in which the next rows appear, as the echo of a press may.
ECHO = """([selector, key]) => {
    const holder = document.querySelector(selector);
    new MutationObserver((_, observer) => {
        observer.disconnect();
        setTimeout(() => key
            ? holder.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}))
            : document.querySelector(".choice, .actions .primary").click());
    }).observe(holder, {childList: true});
}"""


def press(page, **event):
    """A key as another layout or browser sends it. Returns whether the page has used it up."""
    script = """(init) => !document.activeElement.dispatchEvent(
        new KeyboardEvent("keydown", {...init, bubbles: true, cancelable: true}))"""
    return page.evaluate(script, event)


def hold_back(page, name):
    """Keep the page's requests of that name waiting, in the list that is returned."""
    held = []
    page.route(f"**/api/{name}", lambda route: held.append(route))
    return held


@pytest.mark.parametrize("by_key", [True, False], ids=["key", "click"])
def test_a_double_press_labels_only_what_was_shown(page, loop, by_key):
    go_to(page, "Label")
    key, row = key_of(page, "login"), shown_row(page)
    page.evaluate(ECHO, [".subject", by_key and key])
    answer(page, key)
    shown_row(page)
    assert loop.labels.order[45:].tolist() == [row]

    go_to(page, "Grid")
    rows = tile_rows(page)
    page.evaluate(ECHO, [".tiles", by_key and "Enter"])
    page.keyboard.press("Enter")
    expect(page.locator(".tile").first).not_to_have_attribute("data-row", str(rows[0]))
    tile_rows(page)
    assert loop.labels.order[46:].tolist() == rows


def test_a_name_that_is_typed_ahead_labels_no_unseen_row(page, loop):
    go_to(page, "Label")
    shown_row(page)
    page.evaluate("""() => new MutationObserver((_, observer) => {
        observer.disconnect();
        setTimeout(() => {
            const field = document.querySelector(".picker input");
            field.value = "login";
            field.dispatchEvent(new Event("input"));
            field.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}));
        });
    }).observe(document.querySelector(".subject"), {childList: true})""")
    row = answer(page, "login\n")
    shown_row(page)
    assert loop.labels.order[45:].tolist() == [row]


def test_a_new_name_that_is_part_of_a_known_one_makes_a_class(blank, served, open_tab):
    page = open_tab(served[1])
    typed = ["not spam", "spam", "invalid", "valid", "inv"]
    rows = [answer(page, f"{name}\n") for name in typed]
    assert blank.labels.y[rows].tolist() == [*typed[:-1], "invalid"]
    page.goto("about:blank")


@pytest.mark.firefox
def test_a_double_click_leaves_the_focus_in_the_dialog_that_it_opens(page, loop, served):
    page.goto(f"{served[1]}#review?name=login")
    page.get_by_role("button", name="Rename or merge").dblclick(delay=100)
    assert page.evaluate("document.activeElement.matches('dialog input')")
    page.keyboard.type("access\n")
    expect(page.locator("h2.title")).to_have_text("access")


@pytest.mark.firefox
def test_a_turned_tablet_confirms_only_rows_that_were_checked_and_are_in_sight(page, loop):
    page.set_viewport_size({"width": 768, "height": 1024})
    go_to(page, "Grid")
    upright = tile_rows(page)
    page.locator(".tile").last.click()
    page.set_viewport_size({"width": 1024, "height": 600})
    expect(page.locator(".tile")).not_to_have_count(len(upright))
    expect(page.locator(".tile").last).to_be_in_viewport(ratio=1)
    *turned, marked = tile_rows(page)
    assert marked == upright[-1]
    assert set(turned) < set(upright)
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text(f"{len(turned)} rows labeled")
    assert loop.labels.order[45:].tolist() == turned
    page.keyboard.press("Control+z")
    expect(page.locator(".toast")).to_contain_text("Undone")


def test_a_key_during_a_slow_undo_labels_nothing_and_an_undo_waits_for_a_slow_label(page, loop):
    go_to(page, "Label")
    key = key_of(page, "login")
    row = answer(page, key)
    shown_row(page)
    for name, keys in ("undo", ["ArrowLeft", key]), ("label", [key, "ArrowLeft"]):
        held = hold_back(page, name)
        with page.expect_request(f"**/api/{name}"):
            page.keyboard.press(keys[0])
        page.keyboard.press(keys[1])
        with page.expect_response("**/api/undo"):
            held.pop().continue_()
        page.unroute(f"**/api/{name}")
        expect(page.locator(".subject")).to_have_attribute("data-row", str(row))
        shown_row(page)
        assert len(loop.labels.order) == 45


def test_a_stale_tab_does_not_bring_back_a_merged_class(page, loop):
    go_to(page, "Grid")
    tile_rows(page)
    hold_back(page, "status")
    with page.expect_request("**/api/status"):
        pass
    loop.rename_class("billing", "login")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("billing is no longer a class")
    assert (loop.classes, len(loop.labels.order)) == (["delivery", "login"], 45)


def test_selecting_or_labeling_all_replaces_labels_only_on_request(page, loop, served):
    hits = TABLE.index[TABLE["message"].str.contains("parcel")]
    n_labeled = loop.labels.is_labeled[hits].sum()
    page.goto(f"{served[1]}#search?for=parcel")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".tile")).to_have_count(len(hits))
    page.locator(".tile").first.click()
    page.keyboard.press("Control+a")
    page.keyboard.type("post\n")
    expect(page.locator(".toast")).to_contain_text(f"{len(hits) - n_labeled} rows labeled post")
    page.keyboard.press("Control+z")
    expect(page.locator(".toast")).to_contain_text("Undone")

    for replaces, count in (False, len(hits) - n_labeled), (True, n_labeled):
        page.get_by_role("button", name=f"Label all {len(hits)}").click()
        page.get_by_role("dialog").get_by_role("combobox").fill("post")
        page.get_by_label(f"Also replace {n_labeled} earlier").set_checked(replaces)
        page.get_by_role("dialog").get_by_role("button", name="Label all").click()
        expect(page.locator(".toast")).to_contain_text(f"{count} rows labeled post")
    assert set(loop.labels.y[hits]) == {"post"}


def test_an_undo_undoes_what_it_names(page, loop):
    go_to(page, "Grid")
    rows = tile_rows(page)
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text("rows labeled")
    toasts_undo = page.locator(".toast button").element_handle()
    go_to(page, "Label")
    later = answer(page, key_of(page, "login"))
    toasts_undo.dispatch_event("click")
    expect(page.locator(".toast")).to_contain_text(f"Undone: {len(rows)} rows")
    assert loop.labels.order[45:].tolist() == [later]

    skipped = shown_row(page)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".subject")).not_to_have_attribute("data-row", str(skipped))
    page.reload()
    shown_row(page)
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".subject")).to_have_attribute("data-row", str(skipped))
    assert loop.labels.y[later] == "login"

    go_to(page, "Review")
    page.get_by_role("link", name="login").click()
    page.get_by_role("button", name="Rename or merge").click()
    page.keyboard.type("access\n")
    expect(page.locator("h2.title")).to_have_text("access")
    page.keyboard.press("Control+z")
    expect(page.locator("h2.title")).to_have_text("login")
    assert later in tile_rows(page)


@pytest.mark.firefox
def test_keys_stay_after_a_slip_and_half_a_name_stays_with_its_row(page):
    def keys():
        return [key_of(page, name) for name in ("billing", "delivery", "login")]

    go_to(page, "Label")
    before = keys()
    for key in before:
        row = answer(page, key)
        expect(page.locator(".side .activity")).to_have_text("The model is up to date")
        page.keyboard.press("ArrowLeft")
        expect(page.locator(".subject")).to_have_attribute("data-row", str(row))
        assert keys() == before
    page.keyboard.type("bil")
    page.get_by_role("button", name="Skip").click()
    expect(page.locator(".subject")).not_to_have_attribute("data-row", str(row))
    expect(page.get_by_role("combobox", name="Class")).to_have_value("")


@pytest.mark.firefox
def test_other_keyboards(page, loop):
    go_to(page, "Label")
    digit = key_of(page, "login")
    for undo in {"key": "я"}, {"key": "Z"}, {"key": "z", "code": "KeyW"}:  # Russian, Caps, AZERTY
        row = shown_row(page)
        press(page, key="&é\"'(-è_ç"[int(digit) - 1], code=f"Digit{digit}")
        expect(page.locator(".subject")).not_to_have_attribute("data-row", str(row))
        assert loop.labels.y[row] == "login"
        assert not press(page, key="w", code="KeyZ", ctrlKey=True)
        press(page, ctrlKey=True, **{"code": "KeyZ"} | undo)
        expect(page.locator(".subject")).to_have_attribute("data-row", str(row))
        assert loop.labels.y[row] is None

    page.keyboard.type("log")
    assert not press(page, key="Enter", keyCode=229)  # Safari, at the end of a composition
    expect(page.get_by_role("combobox", name="Class")).to_have_value("log")


@pytest.mark.firefox
def test_the_brackets_pass_through_search(page):
    current = page.locator(".masthead [aria-current]")
    go_to(page, "Search")
    page.keyboard.type("[a]")
    expect(page.get_by_role("searchbox")).to_have_value("[a]")
    page.get_by_role("searchbox").clear()
    for key, view in ("]", "Map"), ("[", "Search"), ("[", "Groups"), ("]", "Search"):
        page.keyboard.press(key)
        expect(current).to_have_text(view)
    page.keyboard.type("parcel\n")
    expect(page.locator("mark").first).to_have_text("parcel")


def test_the_page_says_so_when_another_program_holds_the_store(page, loop):
    go_to(page, "Label")
    key, row = key_of(page, "login"), shown_row(page)
    with closing(sqlite3.connect(loop.store.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        page.keyboard.press(key)
        expect(page.get_by_role("alert")).to_contain_text("another program holds it open")
    assert answer(page, key) == row
    expect(page.get_by_role("alert")).to_be_hidden()


@pytest.mark.parametrize("has_column", [True, False], ids=["title column", "first line"])
def test_the_tile_of_a_long_row_shows_its_title_and_the_match(open_tab, tmp_path, has_column):
    rows = pd.DataFrame({"subject": [f"Letter {n}" for n in range(8)]})
    rows["body"] = [f"{f'Words of row {n}. ' * 2000}It’s a café, at last." for n in range(8)]
    if not has_column:
        rows["body"] = rows.pop("subject") + "\n" + rows["body"]
    with sk.LabelingLoop(rows, store=tmp_path / "s.labels").serve(wait=False) as server:
        page = open_tab(server.url, "#search?for=it's cafe")
        tile = page.locator(".tile").first
        expect(tile.locator(".heading")).to_have_text("Letter 0")
        expect(tile.locator("mark")).to_have_text(["It’s", "café"])
        expect(tile.locator("mark").last).to_be_in_viewport(ratio=1)
        tile.locator(".open").click()
        expect(page.locator("dialog mark").last).to_be_in_viewport()
        page.close()
