import pytest

from autoagent.core.environment import Environment

PEM = "-----BEGIN PRIVATE KEY-----\nbm90IGEga2V5\n-----END PRIVATE KEY-----"


@pytest.mark.parametrize("value", ["AKIA" + "X1" * 8, PEM, "sk-" + "ab" * 12])
def test_a_key_is_known_by_its_shape_under_any_name(value):
    assert list(Environment({"THING": value}).secrets) == [value]


@pytest.mark.parametrize(
    "name", ["X-Api-Key", "Authorization", "AUTH_HEADER", "GITHUB_PAT", "--token", "tokenValue"]
)
def test_variables_headers_and_flags_share_their_secret_names(name):
    assert list(Environment({name: "some-value-1"}).secrets)


@pytest.mark.parametrize("name", ["PATH", "GIT_AUTHOR_NAME", "AUTH_URL", "KEYBOARD", "COMPAT"])
def test_a_name_that_only_looks_alike_is_no_secret(name):
    assert not list(Environment({name: "some-value-1"}).secrets)
