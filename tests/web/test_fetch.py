import gzip
import itertools
import shutil
import ssl
import subprocess
import threading
import time
import zlib

import pytest

from autoagent.core.errors import CommandError, Halt
from autoagent.web import addresses
from autoagent.web import fetch as fetching
from tests.web.loopback import Reply, allowing, redirect, within


def get(url, rule, deadline=None, **options):
    body = bytearray()
    fetching.fetch(url, rule, deadline or within(), body.extend, max_megabytes=1, **options)
    return bytes(body)


def drip(ended):
    try:
        while True:
            yield b"."
            time.sleep(0.01)
    finally:
        ended.set()


@pytest.mark.parametrize("host", ["127.0.0.1", "2130706433", "[::ffff:127.0.0.1]", "inner.test"])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_private_host_gets_no_connection(serve, names, scheme, host):
    names["inner.test"] = ["127.0.0.1"]
    inner = serve({"/": "secret"})
    with pytest.raises(CommandError, match="not a public address"):
        get(f"{scheme}://{host}:{inner.port}/", allowing())
    assert inner.connections == 0


def test_each_redirect_is_checked(serve):
    inner = serve({"/": "secret"})
    outer = serve({"/": redirect("/next"), "/next": redirect(inner.url)})
    with pytest.raises(CommandError, match=f"--allow-host {inner.host}"):
        get(outer.url, allowing(outer.host))
    assert inner.connections == 0


def test_the_connection_goes_to_the_address_that_was_checked(serve, names):
    site = serve({"/": "first answer"})
    answers = iter([["127.0.0.1"]])
    names["rebind.test"] = lambda: next(answers)
    assert get(f"http://rebind.test:{site.port}", allowing(site.host)) == b"first answer"
    assert site.requests[0].headers["Host"] == f"rebind.test:{site.port}"


@pytest.mark.parametrize(
    "url", ["file:///x", "ftp://a.test/", "", "http://", "http://a.test:99999", "http://a\0b", "-x"]
)
def test_only_well_formed_http_urls_are_fetched(url):
    with pytest.raises(CommandError, match="not a valid"):
        get(url, allowing())


def test_a_bare_host_means_https():
    assert fetching.parse_url(" a.test/page ") == "https://a.test/page"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (redirect("file:///nothing"), "not a valid http or https URL"),
        (redirect("http://a.test:port"), "Cannot fetch"),
        (redirect("/"), "limit of 10 times"),
        (redirect("http://nowhere.test/"), 'Cannot find the host "nowhere.test"'),
        (Reply(status=404), "404 Not Found"),
        (Reply(b"half", headers={"Content-Length": 9}), "Cannot fetch"),
        (Reply(b"x", headers={"Content-Length": 1_000_001}), "limit of 1 MB"),
        (Reply(itertools.repeat(b"x" * 50_000)), "limit of 1 MB"),
        (Reply(gzip.compress(bytes(3_000_000)), headers={"Content-Encoding": "gzip"}), "1 MB"),
        (Reply(gzip.compress(b"text")[:-6], headers={"Content-Encoding": "gzip"}), "cut off"),
        (Reply(b"x", headers={"Content-Encoding": "br"}), "not asked for"),
    ],
)
def test_a_bad_answer_is_named(serve, reply, message):
    site = serve({"/": reply})
    with pytest.raises(CommandError, match=message):
        get(site.url, allowing(site.host))


@pytest.mark.parametrize(
    ("encoding", "packed"),
    [
        ("gzip", gzip.compress(b"one ") + gzip.compress(b"two") + b"\0\0"),
        ("deflate", zlib.compress(b"one two")),
        ("deflate", zlib.compress(b"one two", wbits=-15)),
    ],
    ids=["gzip", "zlib", "bare"],
)
def test_compression_is_undone(serve, encoding, packed):
    site = serve({"/": Reply(packed, headers={"Content-Encoding": encoding})})
    assert get(site.url, allowing(site.host)) == b"one two"


def test_a_slow_drip_meets_the_time_limit_and_is_hung_up_on(serve):
    ended = threading.Event()
    site = serve({"/": lambda _: Reply(drip(ended))})
    with pytest.raises(CommandError, match=r"limit of 0\.5 seconds"):
        get(site.url, allowing(site.host), within(0.5))
    assert not site.requests or ended.wait(20)


def test_a_stopped_run_does_not_wait_for_a_silent_server(serve):
    released = threading.Event()
    site = serve({"/": lambda _: released.wait(60) and "late"})

    def checkpoint():
        if site.requests:
            raise Halt("stopped", "by the user")

    with pytest.raises(Halt):
        get(site.url, allowing(site.host), within(checkpoint=checkpoint))
    released.set()


def test_a_key_does_not_follow_a_redirect_to_another_origin(serve):
    other = serve({"/": "ok"})
    site = serve({"/": redirect(other.url)})
    get(site.url, allowing(site.host, other.host), headers={"X-Key": "k"})
    assert (site.requests[0].headers["X-Key"], other.requests[0].headers["X-Key"]) == ("k", None)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_https_verifies_the_certificate_against_the_name(serve, names, tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key"
    make += " -out cert -subj /CN=right.test -addext subjectAltName=DNS:right.test"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    site = serve({"/": "sealed"}, tls)
    names["right.test"] = names["wrong.test"] = ["127.0.0.1"]
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    monkeypatch.setattr(fetching, "_tls", fetching._tls.__wrapped__)
    assert get(f"https://right.test:{site.port}", allowing(site.host)) == b"sealed"
    with pytest.raises(CommandError, match="CERTIFICATE_VERIFY_FAILED"):
        get(f"https://wrong.test:{site.port}", allowing(site.host))


def test_public_hosts_are_reached_through_the_users_proxy(serve, names, monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: True)
    names["far.test"] = ["127.0.0.1"]
    far = serve({"/": "direct"})
    proxy = serve({"/page": "relayed", "*": Reply(status=407)})
    rule = allowing(ALL_PROXY=f"http://me:p%40ss@{proxy.host}")
    assert get(f"http://far.test:{far.port}/page", rule) == b"relayed"
    with pytest.raises(CommandError, match="proxy answered 407"):
        get(f"https://far.test:{far.port}/page", rule)
    assert [(r.method, r.target, r.headers["Proxy-Authorization"]) for r in proxy.requests] == [
        ("GET", f"http://far.test:{far.port}/page", "Basic bWU6cEBzcw=="),
        ("CONNECT", f"far.test:{far.port}", "Basic bWU6cEBzcw=="),
    ]
    assert far.connections == 0
