"""What is taken for a credential in a text, and what is not."""

import base64
import json
import random
import string

import pytest

from autoagent.core.secrets import Secrets


def generated(length, seed=0, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(f"{length} {seed}").choices(letters, k=length))


def key_lines(width=64, seed=0):
    body = base64.b64encode(random.Random(seed).randbytes(400)).decode()
    return [body[n : n + width] for n in range(0, len(body), width)]


def block(title, lines):
    return "\n".join([f"-----BEGIN {title}-----", *lines, f"-----END {title}-----", ""])


RANDOM, HEX = generated(24), generated(40, letters="0123456789abcdef")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('GITHUB = "{}"', "ghp_" + generated(36)),
        ("first\\n{}\\nlast", "github_pat_" + generated(60)),
        ("令牌是{}。", "sk-proj-" + generated(48)),
        ("id,{},eu", "AKIA" + generated(16, letters="ABCDEFGH234567")),
        ("https://maps.test/js?key={}&v=3", "AIza" + generated(35)),
        ("curl -u {}: https://a.test", "sk_live_" + generated(24)),
        ("cookie {}", f"eyJ{generated(17)}.eyJ{generated(40)}.{generated(43)}"),
        ("https://hooks.slack.com/services/T01234567/B01234567/{}", RANDOM),
        ("origin\thttps://me:{}@git.test/a.git (fetch)", "sunshine"),
        ("postgres://me@corp:{}@db:5432/shop", "p@ss#w0rd!"),
        ("redis://:{}@cache", "blue-moon-7"),
        ("https://{}@git.test/a.git", HEX),
        ("export DB_PASSWORD={}\n", "correct-horse"),
        ("export DB_PASSWORD='{}'\n", "two words 4 me"),
        ("prod.env:3:SMTP_PASS={}\r\n", "sunshine"),
        ("'A=1\\nSMTP_PASS={}\\nB=2'", "sunshine"),
        ('{{"body": "{{\\"password\\": \\"{}\\"}}"}}', RANDOM),
        ("+WEATHER_KEY={}\n", HEX),
        ("SECRET_KEY = '{}'", "django-insecure-a$(b%s7#k2@x!9z=q&w"),
        ("//npm.test/:_authToken={}\n", "0b6f1c2e-77aa-4d1e-9c3b-5f2a8d9e0c41"),
        ("_auth={}\n", "bWU6aHVudGVyMjI="),
        ("machine git.test login me password {}\n", "sunshine"),
        ("machine git.test\n  login me\n  password {}\n", "sunshine"),
        ("  password {}\n", RANDOM),
        ("[pypi]\nusername = me\npassword = {}\n", "correct-horse"),
        ("aws_secret_access_key = {}\n", "/x9Tq2LmA7/bK3vRz+8WcYd1eFgH5jNpS0uVo4iE"),
        ("db.test:5432:shop:me:{}\n", "sunshine"),
        ('{{"auths": {{"a": {{"auth": "{}"}}}}}}', "bWU6aHVudGVyMjI="),
        ("    client_secret: {}\n", RANDOM),
        ("<password>{}</password>", RANDOM),
        ("Server=db;Password={};Timeout=5", RANDOM),
        ("curl -H 'Authorization: Bearer {}' a.test", RANDOM),
        *[
            (name + "={}\n", RANDOM)
            for name in ("NEXTAUTH_SECRET", "PAGERDUTY_TOKEN", "RSYNC_PASSWORD", "CACHE_PASSWORD")
        ],
        *[(name + "={}\n", RANDOM) for name in ("GPG_PASSPHRASE", "FB_PAGE_TOKEN", "SMTP_PW")],
        ("csrf_secret: {}\n", RANDOM),
        ("PUBLIC_SITE_SECRET_KEY={}\n", RANDOM),
        ("jdbc:postgresql://db/x?user=a&password={}&ssl=true", "sunshine"),
        ("postgres://app:{}@db/x?to=me@a.test", "k3Jq/9xT+w2"),
        ("define( 'DB_PASSWORD', '{}' );", "sunshine"),
        ('os.environ.get("API_TOKEN", "{}")', RANDOM),
        ("- name: DB_PASSWORD\n  value: {}\n", "sunshine"),
        ('{{"name": "WEATHER_KEY", "value": "{}"}}', HEX),
        ('<add key="ApiKey" value="{}"/>', RANDOM),
        ("curl -s \\\n  -u 'bob:{}' a.test", "sunshine"),
        ("mysql -uroot -p{} shop", RANDOM),
        ("tool --password {} go", RANDOM),
        ('SECRET_KEY = "{}"', "django-insecure-7#k2@x!9z(k{a}*q3w8e"),
        ("ADMIN_PASSWORD={}\n", "abc123&x=Tq2LmA7"),
        ("password: {}\n", "a9c1x3Qz&x=Tq2LmA7"),
    ],
)
def test_a_credential_becomes_a_placeholder_that_leads_back_to_it(text, value):
    secrets, whole = Secrets(), text.format(value)
    masked = secrets.mask(whole)
    [placeholder] = secrets.placeholders_in(masked)
    assert masked == text.format(placeholder) == secrets.mask(masked)
    assert secrets.unmask(masked, whole) == whole
    assert secrets.unmask(masked, "another file") == masked


@pytest.mark.parametrize(
    "text",
    [
        "password = get_password(user)\ntoken = request.headers['X-Token']\nsecret = self.secret2",
        "connect(\n    PASSWORD=settings.DB_PASSWORD,\n    api_key=newAPIKey2,\n)",
        "def sign(private_key: Ed25519PrivateKey, token: str = 'anonymous'): ...",
        'login(password="hunter22"); token = "test-token-12345678"; max_tokens=100000000',
        "API_KEY=your-api-key\nDB_PASSWORD=changeme\nTOKEN=${CI_TOKEN}\nPOSTGRES_PASSWORD=postgres",
        "SORT_KEY=created_at\nSSH_KEY=~/.ssh/id_ed25519\nTOKEN_URL=https://a.test/oauth2/token",
        "token: ${{ secrets.GITHUB_TOKEN }}\npassword: <your password>",
        "AKIAIOSFODNN7EXAMPLE ghp_" + "x" * 36 + " sk-... sk-folding-cube-with-shadow",
        "postgres://user:password@localhost postgres://app:app@db https://me:${PASS}@a.test",
        "http://localhost:3000?to=me@a.test docker://alpine:3.19@sha256:" + HEX,
        f"commit {HEX}\n{generated(64, letters='0123456789abcdef')}\n",
        f'"js-tokens": "^4.0.0", "jsonwebtoken": "9.0.2-rc1", "sri": "sha384-{generated(64)}"',
        f'{{"nextPageToken": "{RANDOM}"}} https://a.test/file?token={RANDOM}',
        "The default password is set at first login. A machine learning password check.",
        'if line == "-----BEGIN PRIVATE KEY-----":\n    return load_pem_private_key(data, None)\n',
        f"next_page_token={RANDOM} NextToken: {RANDOM} X-CSRF-Token: {RANDOM}\nCACHE_KEY={HEX}",
        "TOKEN_LIMIT=100000000\nSTART_KEY=2024-01-15T00\nS3_KEY=reports/20240115.csv\n",
        ">chr1\n" + f"{generated(70, letters='ACGTacgt')}\n" * 2,
        "http://web:8080/to/me@a.test ssh://git@a.test:org/repo@v1 file://C:/Users/me@corp",
        'url = f"{base}?password={password}"; columns = ["token", "utf8mb4_bin"]',
        'API_TOKEN = f"{prefix}-session-token-{number}"\nexport TOKEN=$CI_TOKEN;MODE=quick\n',
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n- name: TOKEN\n  value: $(OTHER)\n",
        "curl -u bob:$PASSWORD a.test | docker run -u nobody:nogroup a --token ~/k3y9x/a1b2",
        block("CERTIFICATE", key_lines()) + block("PUBLIC KEY", key_lines()),
    ],
)
def test_code_docs_hashes_and_dummies_stay_readable(text):
    assert Secrets().mask(text) == text


def test_numbers_and_dates_in_settings_blank_no_data():
    secrets, rows = Secrets(), "2024-01-15T00,100000000,20240115\n"
    secrets.learn({"TOKEN_LIMIT": "100000000", "START_KEY": "2024-01-15T00"})
    assert "20240115" not in secrets.mask("DB_PASSWORD=20240115\n")
    assert secrets.mask(rows) == rows


@pytest.mark.parametrize(("title", "width"), [("RSA PRIVATE KEY", 64), ("OPENSSH PRIVATE KEY", 70)])
def test_no_part_of_a_private_key_is_shown(title, width):
    lines = key_lines(width)
    whole = block(title, lines)
    rows = whole.splitlines(keepends=True)
    for text in (
        whole,
        json.dumps({"private_key": whole}),
        whole.replace("\n", " "),
        "".join(f"    {row}" for row in rows).replace("\n", "\r\n"),
        "".join(rows[:3]),
        "".join(rows[-2:]),
        "".join(rows[3:-1]),
        "".join(f"+{row}" for row in rows[3:5]),
        f"keys/a:4:{rows[3]}",
    ):
        masked = (secrets := Secrets()).mask(text)
        assert [line for line in lines if line[2:14] in masked] == []
        assert masked.count("\n") == text.count("\n")
        assert secrets.unmask(masked, text) == text


def test_a_placeholder_is_one_values_own_and_tells_a_stranger_nothing(tmp_path):
    text = "".join(f"ghp_{generated(36, seed)}\n" for seed in range(2_000))
    first, later, strangers = Secrets(), Secrets(), Secrets()
    for secrets, folder in ((first, "a"), (later, "a"), (strangers, "b")):
        secrets.keep_in(tmp_path / folder)
    masked = first.mask(text)
    assert len(set(masked.split())) == 2_000
    assert later.unmask(masked, text) == text
    assert set(masked.split()).isdisjoint(strangers.mask(text).split())
