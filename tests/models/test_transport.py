from contextlib import closing

import pytest

from autoagent.core.model import TransientError
from autoagent.models.endpoint import Endpoint
from autoagent.models.faults import ServerError
from autoagent.models.transport import Transport
from tests.web.loopback import Reply, names, serve

__all__ = ["names", "serve"]


@pytest.fixture
def site(serve):
    return serve({"*": "ok"})


def get(url, api="chat", **endpoint):
    with closing(Transport(Endpoint(url, "key-1", **endpoint), api)) as transport:
        return transport.get("/models?limit=9", 5)


@pytest.mark.parametrize(
    ("tail", "api", "target"),
    [
        ("/v1/", "chat", "/v1/models?limit=9"),
        ("/a%20b/v1?api-version=2", "chat", "/a%20b/v1/models?limit=9&api-version=2"),
        ("", "messages", "/v1/models?limit=9"),
        ("/v1", "messages", "/v1/models?limit=9"),
    ],
)
def test_a_path_goes_under_the_address(site, tail, api, target):
    assert get(site.url + tail, api) == "ok"
    assert site.requests[0].target == target


@pytest.mark.parametrize("is_trusted", [True, False])
def test_the_shells_headers_go_only_to_a_trusted_server(site, monkeypatch, is_trusted):
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gate: a:b\nAuthorization: Own")
    get(site.url, is_trusted=is_trusted)
    names = ("OpenAI-Organization", "OpenAI-Project", "X-Gate", "Authorization")
    sent = [site.requests[0].headers.get_all(name) for name in names]
    own = [["org"], ["project"], ["a:b"], ["Own"]]
    assert sent == (own if is_trusted else [None, None, None, ["Bearer key-1"]])


def test_a_redirect_to_another_server_carries_no_key(serve, site):
    first = serve({"*": Reply(status=307, headers={"Location": site.url})})
    assert get(first.url) == "ok"
    with pytest.raises(ServerError) as raised:
        get(first.url, "messages")
    assert raised.value.status == 307
    assert ["key-1" in str(request.headers) for request in site.requests] == [False]


def test_a_server_that_does_not_speak_tls_cannot_be_reached(site):
    with pytest.raises(TransientError, match="Cannot reach"):
        get(site.url.replace("http:", "https:"))
