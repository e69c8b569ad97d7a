"""The rule's judgement alone: nothing here opens a connection."""

from ipaddress import ip_address

import pytest

from autoagent.core.errors import CommandError, UsageError
from tests.web.loopback import allowing

PUBLIC = "93.184.215.14"
NOT_PUBLIC = """
    127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 0 0.0.0.0 １２７.０.０.１ 127。0。0。1
    10.1.2.3 172.16.0.9 192.168.1.1 169.254.7.7 100.64.0.1 192.0.0.100 224.0.0.1 255.255.255.255
    ::1 :: fe80::1 fc00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::ffff:a00:1 ::127.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1
"""


@pytest.mark.parametrize("host", NOT_PUBLIC.split())
def test_an_address_that_is_not_public_is_refused_however_it_is_written(host):
    with pytest.raises(CommandError, match=r"not a public address.*--allow-host"):
        allowing().route("http", host, 80)


@pytest.mark.parametrize("host", [PUBLIC, "2606:2800::1", f"64:ff9b::{PUBLIC}", f"::ffff:{PUBLIC}"])
def test_a_public_address_passes(host):
    assert allowing().route("http", host, 80).addresses == [ip_address(host)]


def test_a_name_is_refused_if_any_of_its_addresses_is_private(names):
    names["mixed.test"] = [PUBLIC, "10.0.0.5"]
    with pytest.raises(CommandError, match=r"mixed\.test leads to 10\.0\.0\.5"):
        allowing().route("http", "mixed.test", 80)


@pytest.mark.parametrize("entry", ["wiki.test", "WIKI.test.:81", "::1", "[0::1]:81"])
def test_allow_host_names_a_host_or_its_address(names, entry):
    names["wiki.test"] = ["::1"]
    assert allowing(entry).route("http", "Wiki.test", 81).addresses == [ip_address("::1")]


@pytest.mark.parametrize("entry", ["wiki.test:82", "test", "a.wiki.test", "10.0.0.6"])
def test_allow_host_opens_no_other_host_or_port(names, entry):
    names["wiki.test"] = ["10.0.0.5"]
    with pytest.raises(CommandError, match=r"--allow-host wiki\.test:81"):
        allowing(entry).route("http", "wiki.test", 81)


def test_allowing_one_address_of_a_name_does_not_open_its_others(names):
    names["wiki.test"] = ["10.0.0.5", "10.0.0.6"]
    assert allowing("10.0.0.6").route("http", "wiki.test", 80).addresses == [ip_address("10.0.0.6")]


@pytest.mark.parametrize(
    "entry", ["", "http://a.test", "a.test:x", "a.test:99999", "*.test", "a,b"]
)
def test_a_malformed_allow_host_is_a_usage_error(entry):
    with pytest.raises(UsageError, match="HOST:PORT"):
        allowing(entry)


def test_the_users_proxy_is_for_public_hosts_that_no_proxy_leaves_out(names):
    names.update({"a.test": [PUBLIC], "www.b.test": [PUBLIC], "wiki.test": ["10.0.0.5"]})
    rule = allowing("wiki.test", HTTPS_PROXY="proxy.test:3128", NO_PROXY="x.test, .b.test")
    assert rule.route("https", "a.test", 443).upstream.port == 3128
    assert rule.route("http", "a.test", 80).upstream is None
    assert rule.route("https", "www.b.test", 443).upstream is None
    assert rule.route("https", "wiki.test", 443).upstream is None


def test_a_proxy_does_not_lift_the_rule(names):
    names["wiki.test"] = ["10.0.0.5"]
    rule = allowing("known.test", HTTPS_PROXY="http://proxy.test")
    with pytest.raises(CommandError, match="not a public address"):
        rule.route("https", "wiki.test", 443)
    with pytest.raises(CommandError, match="Cannot find the host"):
        rule.route("https", "unknown.test", 443)
    assert rule.route("https", "known.test", 443).upstream.hostname == "proxy.test"


def test_a_proxy_that_cannot_be_used_is_not_silently_skipped():
    with pytest.raises(CommandError, match="ALL_PROXY"):
        allowing(ALL_PROXY="socks5://proxy.test:1080").route("https", PUBLIC, 443)
