"""Python and the scripts agree on what they send each other."""

import time
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import msgspec
import page_types
import pytest
from browsing import TABLE, TRUTH

from semikernel import LabelingLoop, web
from semikernel.web.labeling.questions import ModelQuestions
from semikernel.web.labeling.session import LabelingSession
from semikernel.web.routing import actions_of

ACTIONS = actions_of(LabelingSession) | actions_of(ModelQuestions)


@pytest.mark.parametrize("page", page_types.PAGES)
def test_the_types_of_the_scripts_are_up_to_date(page):
    written = page_types.file_of(page).read_text(encoding="utf-8")
    assert written == page_types.declarations(page), "Run `npm run types`."


class Client:
    """Calls a server as a tab would, and checks each reply against its declaration."""

    def __init__(self, url):
        self.url, self.called = url, set()

    def call(self, action, **fields):
        self.called.add(action)
        if "tab" in ACTIONS[action].request.__struct_fields__:
            fields["tab"] = "one"
        origin = {"Origin": self.url.rsplit("/", 2)[0]}
        request = Request(f"{self.url}api/{action}", msgspec.json.encode(fields), origin)
        with urlopen(request) as response:
            return msgspec.json.decode(response.read(), type=ACTIONS[action].reply)

    def rest(self):
        """The status, once the worker has nothing left to do."""
        while (status := self.call("status")).activity:
            time.sleep(0.05)
        return status


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    labels = [*TRUTH[:45], *[None] * 75]
    store = tmp_path_factory.mktemp("messages") / "rows.labels"
    with web.serve(LabelingLoop(TABLE[:120], labels, store=store), wait=False) as server:
        yield Client(server.url)


def test_every_reply_is_of_its_declared_type(client):
    call = client.call
    assert call("about").rows == 120
    assert client.rest().accuracy is not None
    call("sample", strategy="class", name="login")
    call("find_groups")
    call("draw_map")
    call("export")
    call("explain", row=50)
    call("describe", rows=call("search", query="parcel").rows)
    call("forecast", maxError=0.1)
    assert client.rest().left.name == "login"
    for question in "explain", "describe", "forecast":
        while (answer := getattr(call("answer", question=question), question)) is None:
            time.sleep(0.05)
        assert answer
    progress = call("progress")
    assert all([progress.history, progress.counts, progress.acceptance, progress.exported])
    assert call("groups").groups
    assert call("cards", rows=[50])[0].guesses
    assert call("tally", rows=call("labeled")).labels

    change = call("label", rows=[50], name="new", seen=[None], strategy="chosen").change
    assert call("undo", change=change).rows == [50]
    call("label_all", name="new", hits={"rows": [51, 52]})
    call("rename", old="new", name="newer")
    assert call("retire", name="newer").saved == 2
    call("unskip", strategy="queue")
    call("choose_guarantee", maxError=0.1, isRequired=True)
    call("start_audit", n=5)
    call("leave")
    assert client.called == ACTIONS.keys()


@pytest.mark.parametrize(
    ("action", "fields", "named"),
    [
        ("sample", {"strategy": "best"}, "strategy"),
        ("sample", {"strategy": "grid", "skiped": [1]}, "skiped"),
        ("cards", {"rows": [True]}, "rows"),
        ("choose_guarantee", {"maxError": 5, "isRequired": True}, "maxError"),
        ("export", {"maxError": 0}, "maxError"),
    ],
)
def test_a_wrong_field_is_named(client, action, fields, named):
    with pytest.raises(HTTPError, match="400") as refusal:
        client.call(action, **fields)
    assert named in refusal.value.read().decode()
