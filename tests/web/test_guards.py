import json
import re
import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from PIL import Image
from scenes import still_life

from semikernel import web
from semikernel.core.errors import InputError
from semikernel.web.guards import Guard
from semikernel.web.routing import STATIC

STROKE = {"frame": 0, "segment": 1, "radius": 2, "points": [[5, 5]]}


def photo_in(folder):
    path = folder / "photo.png"
    Image.fromarray(still_life()[0]).save(path)
    return path


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with web.paint(photo_in(tmp_path_factory.mktemp("guards")), wait=False) as server:
        yield server


@pytest.fixture
def ask(server):
    """Send a request to the server under test. `path` may hold {token}."""
    link = urlsplit(server.url)

    def ask(path, body=None, **headers):
        own = {"Origin": f"http://{link.netloc}"} if body is not None else {}
        headers = {name: value for name, value in (own | headers).items() if value}
        connection = HTTPConnection(link.netloc)
        path = path.format(token=link.path.strip("/"))
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        response.text = response.read().decode(errors="replace")
        connection.close()
        return response

    yield ask
    assert json.loads(ask("/{token}/api/strokes", "{}").text) == []


def test_it_listens_on_loopback_with_a_long_new_token(server, tmp_path):
    link = urlsplit(server.url)
    assert link.hostname == "127.0.0.1"
    assert len(link.path.strip("/")) >= 32
    with web.paint(photo_in(tmp_path), wait=False) as other:
        assert urlsplit(other.url).path != link.path


@pytest.mark.parametrize("path", ["", "icon.svg", "scripts/paint/main.js", "frames/0"])
def test_every_request_needs_the_token(ask, path):
    assert ask("/{token}/" + path).status == 200
    for start in "/", "/wrong/", "/{token}x/", "/%C3%A9/":
        assert ask(start + path).status == 403


def test_the_link_for_the_browsers_command_line_works_once(server, ask):
    path = urlsplit(server.single_use_link()).path
    assert path != urlsplit(server.url).path
    assert ask(path).headers["Location"] == urlsplit(server.url).path
    assert ask(path).status == 403


def test_the_host_is_checked(ask):
    assert ask("/{token}/", Host="localhost:9000").status == 200  # the end of a tunnel
    for host in "pages.example", "127.0.0.1.pages.example", "192.0.2.1", "[":
        assert ask("/{token}/", Host=host).status == 403


def test_a_server_that_was_opened_to_others_answers_to_addresses_but_not_to_any_name():
    guard = Guard(None, "0.0.0.0", may_be_framed=False)
    hosts = ["192.0.2.1:80", socket.gethostname(), "pages.example"]
    assert [guard.is_own_host(host) for host in hosts] == [True, True, False]


@pytest.mark.parametrize("origin", ["http://pages.example", "http://127.0.0.1:1", "null", None])
def test_only_the_page_itself_can_write(ask, origin):
    assert ask("/{token}/api/paint", json.dumps(STROKE), Origin=origin).status == 403


@pytest.mark.parametrize(
    "path",
    ["../__init__.py", "%2e%2e/server.py", "scripts/../../guards.py", "photo.png", "scripts"],
)
def test_only_its_own_assets_are_served(ask, path):
    assert ask("/{token}/" + path).status == 404


def test_answers_carry_the_content_policy(ask):
    for response in ask("/{token}/"), ask("/wrong/"), ask("/{token}/api/state", "{}"):
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert response.headers["X-Content-Type-Options"] == "nosniff"


def test_the_assets_name_no_other_server():
    texts = (path.read_text(encoding="utf-8") for path in STATIC.rglob("*.*"))
    addresses = {address for text in texts for address in re.findall(r"https?://[^\"\s]+", text)}
    assert addresses == {"http://www.w3.org/2000/svg"}  # a namespace, which is never fetched


@pytest.mark.parametrize(
    "body",
    [
        "",
        "[]",
        b'{"\xff": 0}',
        "{}",
        json.dumps(STROKE | {"more": 1}),
        json.dumps(STROKE | {"frame": "0"}),
        json.dumps(STROKE | {"frame": 1}),
        json.dumps(STROKE | {"segment": 999}),
        json.dumps(STROKE | {"radius": float("nan")}),
        json.dumps(STROKE | {"points": []}),
        json.dumps(STROKE | {"points": [[1e300, 0]]}),
        json.dumps(STROKE | {"points": [[5, 5, 5]]}),
        json.dumps(STROKE | {"radius": 0}),
    ],
)
def test_a_bad_request_is_explained(ask, body):
    response = ask("/{token}/api/paint", body)
    assert response.status == 400
    assert json.loads(response.text)["error"].endswith(".")


def test_a_huge_request_is_refused_unread(ask):
    assert ask("/{token}/api/paint", "{}", **{"Content-Length": str(10**9)}).status == 413


def test_a_port_in_use_is_named(server, tmp_path):
    with pytest.raises(InputError, match=r"Cannot listen.*`port=`"):
        web.paint(photo_in(tmp_path), port=urlsplit(server.url).port, wait=False)
