"""Fetching and converting the default model, from a stand-in for the hub on loopback."""

import hashlib
import json
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import gguf
import numpy as np
import pytest
import safetensors.numpy

from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.models.local import cached_model, start_local
from autoagent.models.local.cache import FALLBACK, PREFERRED, SMALLEST
from autoagent.models.local.fetch import fetch_default
from autoagent.models.local.header import read_header

CONTENT = np.random.default_rng(0).bytes(300_000)


class HubHandler(BaseHTTPRequestHandler):
    """Like the real hub, it sends a client on to storage at another origin."""

    def do_GET(self):
        hub, name = self.server.hub, self.path.rpartition("/")[2]
        at_hub = "/resolve/main/" in self.path
        hub.requests.append((self.command, name, at_hub, self.headers))
        if hub.status or name not in hub.files:
            return self.answer(hub.status or 403, {})
        content = hub.files[name]
        if at_hub:
            tag = f'"{hashlib.sha256(content).hexdigest()}"'
            return self.answer(302, {"Location": f"{hub.storage}/{name}", "X-Linked-ETag": tag})
        asked = self.headers.get("Range") if hub.ranges else None
        body = content[int(asked[6:-1]) :] if asked else content
        self.answer(206 if asked else 200, {"Content-Length": len(body), "ETag": "f" * 64})
        if self.command == "GET":
            self.wfile.write(hub.tamper(body))
        return None

    do_HEAD = do_GET

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in ({"Content-Length": 0} | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(monkeypatch):
    front, storage = servers = [ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) for _ in "ab"]
    hub = SimpleNamespace(
        files={PREFERRED.file: CONTENT},
        requests=[],
        status=None,
        ranges=True,
        tamper=lambda body: body,
        storage=f"http://127.0.0.1:{storage.server_port}",
        front=front,
    )
    for server in servers:
        server.hub = hub
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{front.server_port}/")
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setattr("autoagent.models.local.hub.RETRY_WAITS", (0,))
    yield hub
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture
def weights(hub):
    """Has the hub serve only a tiny checkpoint, and returns its tensors."""
    import ml_dtypes  # Slow, and every worker collects this file.

    shapes = {
        "model.embed_tokens.weight": (4, 32),
        "model.layers.0.self_attn.q_proj.weight": (32, 32),
        "model.layers.0.self_attn.k_proj.weight": (16, 32),
        "model.layers.0.self_attn.v_proj.weight": (16, 32),
        "model.norm.weight": (32,),
    }
    random = np.random.default_rng(0)
    tensors = {k: random.uniform(-1, 1, s).astype(ml_dtypes.bfloat16) for k, s in shapes.items()}
    documents = {
        "config.json": {
            "model_type": "llama",
            "max_position_embeddings": 512,
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_hidden_layers": 1,
            "num_attention_heads": 8,
            "num_key_value_heads": 4,
            "rope_theta": 10000,
            "rms_norm_eps": 1e-5,
            "vocab_size": 4,
            "bos_token_id": 0,
            "eos_token_id": 0,
        },
        "tokenizer.json": {
            "added_tokens": [{"id": 0, "content": "<end>", "special": True}],
            "model": {"vocab": {"ab": 3, "a": 1, "b": 2}, "merges": [["a", "b"]]},
        },
        "tokenizer_config.json": {"chat_template": "{{ messages }}"},
    }
    hub.files = {name: json.dumps(data).encode() for name, data in documents.items()}
    hub.files["model.safetensors"] = safetensors.numpy.save(tensors)
    return {key: tensor.astype(np.float32) for key, tensor in tensors.items()}


def fetch(home, notify=lambda text: None, progress=lambda label, done, total: None):
    return fetch_default(home, notify, progress)


def interrupt(home, during):
    def press_ctrl_c(label, done, total):
        if label.startswith(during):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch(home, progress=press_ctrl_c)
    assert cached_model(home) is None


def downloads(hub):
    return [h for method, _, at_hub, h in hub.requests if method == "GET" and not at_hub]


def test_offline_nothing_is_asked_of_the_hub_but_a_cached_model_serves(hub, home, monkeypatch):
    with monkeypatch.context() as offline:
        offline.setenv("HF_HUB_OFFLINE", "1")
        with pytest.raises(AutoagentError, match="HF_HUB_OFFLINE"):
            fetch(home)
    assert hub.requests == []
    path = fetch(home)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert fetch(home) == path


def test_a_download_is_announced_with_its_size_and_then_shows_progress(hub, home):
    hub.files[PREFERRED.file] = content = CONTENT * 10
    seen = []
    path = fetch(home, seen.append, lambda label, done, total: seen.append((done, total)))
    assert f"{PREFERRED.repository} (3.0 MB)" in seen[0]
    assert seen[-1] == (len(content), len(content))
    assert path == cached_model(home)
    assert path.read_bytes() == content


def test_the_token_goes_to_the_hub_and_not_to_its_storage(hub, home, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_example")
    fetch(home)
    sent = {(at_hub, headers["Authorization"]) for _, _, at_hub, headers in hub.requests}
    assert sent == {(True, "Bearer hf_example"), (False, None)}


@pytest.mark.parametrize("ranges", [True, False])
def test_an_interrupted_download_goes_on_whether_or_not_ranges_are_served(hub, home, ranges):
    hub.ranges = ranges
    interrupt(home, "Downloading")
    (part,) = home.folder("models", "unfinished").iterdir()
    kept = part.stat().st_size
    assert 0 < kept < len(CONTENT)
    assert fetch(home).read_bytes() == CONTENT
    assert downloads(hub)[-1]["Range"] == f"bytes={kept}-"


def test_a_part_of_an_older_revision_is_not_continued(hub, home):
    interrupt(home, "Downloading")
    hub.files[PREFERRED.file] = CONTENT[::-1]
    assert fetch(home).read_bytes() == CONTENT[::-1]


def test_a_connection_that_keeps_breaking_is_tried_again_while_it_brings_data(hub, home):
    hub.tamper = lambda body: body[:50_000]
    assert fetch(home).read_bytes() == CONTENT
    assert len(downloads(hub)) == 6


def test_a_download_that_brings_nothing_ends_with_advice(hub, home):
    hub.tamper = lambda body: b""
    with pytest.raises(AutoagentError, match=r"broke off.*goes on where it stopped"):
        fetch(home)


def test_a_damaged_download_is_deleted(hub, home):
    hub.tamper = lambda body: body[::-1]
    with pytest.raises(AutoagentError, match="damaged"):
        fetch(home)
    assert cached_model(home) is None
    assert not any(home.folder("models", "unfinished").iterdir())


def test_two_first_runs_download_once(hub, home):
    waiting = threading.Event()
    hub.tamper = lambda body: body if waiting.wait(30) else b""

    def notify(text):
        if "Waiting" in text:
            waiting.set()

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: fetch(home, notify), "ab")
    assert first == second
    assert len(downloads(hub)) == 1


def test_a_disk_that_is_too_small_is_refused_before_any_download(hub, home, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(AutoagentError, match=r"needs .* free.*AUTOAGENT_HOME"):
        fetch(home)
    assert not downloads(hub)


def test_an_unreachable_hub_names_the_other_ways_to_get_a_model(hub, home):
    hub.front.shutdown()
    hub.front.server_close()
    with pytest.raises(AutoagentError, match=r"Cannot reach http://127.*--base-url"):
        fetch(home)


def test_a_passing_fault_of_the_hub_does_not_settle_for_the_smaller_model(hub, home):
    hub.status = 503
    with pytest.raises(AutoagentError, match=r"HTTP 503.*Try again later"):
        fetch(home)
    assert [name for _, name, _, _ in hub.requests] == [PREFERRED.file]


def test_a_hub_with_neither_model_says_so(hub, home):
    hub.files = {}
    with pytest.raises(AutoagentError, match=f"does not serve {SMALLEST.repository}"):
        fetch(home)


def test_the_fallback_is_converted_and_its_source_deleted(weights, home):
    path = fetch(home)
    assert read_header(path) == (SMALLEST.name, 512)
    assert {p.name for p in home.folder("models").iterdir()} - {"fetch.lock"} == {SMALLEST.file}
    fields = gguf.GGUFReader(path).fields
    assert fields["tokenizer.ggml.tokens"].contents() == ["<end>", "a", "b", "ab"]
    assert fields["tokenizer.ggml.token_type"].contents() == [3, 1, 1, 1]
    assert fields["tokenizer.ggml.merges"].contents() == ["a b"]


@pytest.mark.parametrize(
    ("name", "source", "kind", "rows_of_a_head"),
    [
        ("token_embd", "embed_tokens", "Q8_0", [0, 1, 2, 3]),
        ("output_norm", "norm", "F32", [0, 1, 2, 3]),
        ("blk.0.attn_q", "layers.0.self_attn.q_proj", "Q4_0", [0, 2, 1, 3]),
        ("blk.0.attn_k", "layers.0.self_attn.k_proj", "Q4_0", [0, 2, 1, 3]),
        ("blk.0.attn_v", "layers.0.self_attn.v_proj", "Q4_0", [0, 1, 2, 3]),
    ],
)
def test_conversion_keeps_values_and_reorders_only_rotated_rows(
    weights, home, name, source, kind, rows_of_a_head
):
    (tensor,) = (t for t in gguf.GGUFReader(fetch(home)).tensors if t.name == f"{name}.weight")
    original = weights[f"model.{source}.weight"]
    order = [head + row for head in range(0, len(original), 4) for row in rows_of_a_head]
    assert tensor.tensor_type.name == kind
    values = gguf.dequantize(tensor.data, tensor.tensor_type)
    np.testing.assert_allclose(values, original[order], atol=1 / 8)


@pytest.fixture
def shards(hub, weights, monkeypatch):
    """Has the hub serve the same tensors as SmolLM3 too, to a machine with ample memory."""
    monkeypatch.setattr("autoagent.models.local.fetch._memory", lambda: 10**10)
    for half, name in enumerate(FALLBACK.weights):
        hub.files[name] = safetensors.numpy.save(dict(list(weights.items())[half::2]))
    hub.files["config.json"] = hub.files["config.json"].replace(b"llama", b"smollm3")
    lines = ["{%- set today = now() -%}", "  {% generation %}", "said", "{% endgeneration %}", ""]
    hub.files["chat_template.jinja"] = "\n".join(lines).encode()


def test_smollm3_is_joined_from_its_shards_and_does_not_think(shards, weights, home):
    model = gguf.GGUFReader(path := fetch(home))
    fields = {name: field.contents() for name, field in model.fields.items()}
    assert (path.name, len(model.tensors)) == (FALLBACK.file, len(weights))
    assert (fields["general.architecture"], fields["tokenizer.ggml.pre"]) == (
        "smollm3",
        "smaug-bpe",
    )
    assert fields["tokenizer.chat_template"] == "{%- set enable_thinking = false -%}said\n"


@pytest.mark.parametrize("short_of", ["memory", "disk"])
def test_a_small_machine_gets_the_smallest_model(shards, hub, home, monkeypatch, short_of):
    if short_of == "memory":
        monkeypatch.setattr("autoagent.models.local.fetch._memory", lambda: 4 * 10**9)
    else:
        hub.files[FALLBACK.weights[0]] = bytes(100_000)
        monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=50_000))
    assert fetch(home).name == SMALLEST.file


def test_a_model_on_disk_stays_and_doctor_names_a_better_one(hub, weights, home, cli, monkeypatch):
    path = fetch(home)
    hub.files[PREFERRED.file] = CONTENT
    assert fetch(home) == path
    monkeypatch.setenv("AUTOAGENT_HOME", str(home.root))
    assert "For a better model, delete that file" in " ".join(cli("doctor").out.split())


def test_an_interrupted_conversion_starts_again_without_a_download(hub, weights, home):
    interrupt(home, "Converting")
    before = len(downloads(hub))
    assert len(gguf.GGUFReader(fetch(home)).tensors) == len(weights)
    assert len(downloads(hub)) == before


def test_a_checkpoint_of_another_shape_is_refused(hub, weights, home):
    hub.files["config.json"] = b"{}"
    with pytest.raises(AutoagentError, match="Cannot convert"):
        fetch(home)
    assert cached_model(home) is None


def test_a_cached_model_goes_to_the_engine_with_no_request_and_its_failure_is_explained(
    hub, weights, home, capfd
):
    fetch(home)
    hub.requests.clear()
    # The tiny checkpoint lacks most of a layer, so the engine gives up on it.
    with pytest.raises(AutoagentError, match=r"could not load .*gguf \(.+\)\. If") as caught:
        start_local("local", home, None, lambda text: None, print)
    assert "\n" not in str(caught.value)
    assert not hub.requests
    assert capfd.readouterr() == ("", "")


def test_without_the_converter_no_checkpoint_is_downloaded(hub, home, weights, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(AutoagentError, match=r"needs ml_dtypes.*--base-url"):
        fetch(home)
    assert {name for _, name, *_ in hub.requests} == {PREFERRED.file}
