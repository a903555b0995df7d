"""Rows to label in a browser, and the steps that a person takes there."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

TOPICS = {
    "billing": "invoice charge refund payment receipt price tax discount",
    "delivery": "parcel courier tracking address warehouse shipping doorstep delay",
    "login": "password account locked reset username code email security",
}


def messages(n=300):
    """A table of short texts, and the topic of each."""
    random = np.random.default_rng(0)
    truth = random.choice(list(TOPICS), n)
    texts = [" ".join(["about my", *random.choice(TOPICS[topic].split(), 5)]) for topic in truth]
    return pd.DataFrame({"message": texts, "items": random.integers(1, 10, n)}), truth


MARKUP = '<img src="x.png" id="injected"> {{ 7 * 7 }} & Ünï'
TABLE, TRUTH = messages()
TABLE.loc[0, "message"] = f"{MARKUP} invoice"


def shown_row(page):
    """The row on the screen, once a person could have read it."""
    expect(page.locator(".subject[data-seen=true] .content")).to_be_visible()
    return int(page.get_attribute(".subject", "data-row"))


def answer(page, keys):
    """Type on the row that is shown, wait for the next one, and return the former."""
    row = shown_row(page)
    page.keyboard.type(keys)
    expect(page.locator(".subject")).not_to_have_attribute("data-row", str(row))
    return row


def key_of(page, name):
    shown_row(page)
    return page.locator(".choice", has_text=name).get_attribute("aria-keyshortcuts")


def tile_rows(page):
    expect(page.locator(".tiles:not([data-seen=false]) .tile").first).to_be_visible()
    return page.eval_on_selector_all(".tiles .tile", "all => all.map(tile => +tile.dataset.row)")


def go_to(page, view):
    link = page.get_by_role("navigation", name="Views").get_by_role("link", name=view)
    link.click()
    expect(link).to_have_attribute("aria-current", "page")


def drag(page, selector, points):
    """Move the pressed pointer through points, given as shares of an element's sides."""
    box = page.locator(selector).bounding_box()
    places = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points]
    page.mouse.move(*places[0])
    page.mouse.down()
    for place in places[1:]:
        page.mouse.move(*place, steps=2)
    page.mouse.up()
