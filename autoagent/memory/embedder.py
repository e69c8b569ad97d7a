"""Sentence vectors from MiniLM, run by ONNX Runtime on the CPU."""

from collections.abc import Callable
from pathlib import Path

from autoagent.core.errors import AutoagentError
from autoagent.core.extras import lacking

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_WEIGHTS, _TOKENIZER = "onnx/model.onnx", "tokenizer.json"
_MAX_TOKENS = 256

Embed = Callable[[str], list[float]]


def load(models: Path, tell_user: Callable[[str], None]) -> Embed:
    """The model in `models`, fetched from the hub if it is not there."""
    if problem := lacking("onnxruntime", "tokenizers"):
        raise AutoagentError(f"that {problem}")
    folder = models / REPOSITORY.partition("/")[2]
    if not all((folder / name).is_file() for name in (_WEIGHTS, _TOKENIZER)):
        _download(folder, tell_user)

    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    options = onnxruntime.SessionOptions()
    # It works through a backlog while the run goes on, so it takes one core.
    options.intra_op_num_threads = 1
    try:
        tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER)).compile()
        session = onnxruntime.InferenceSession(folder / _WEIGHTS, options, ["CPUExecutionProvider"])
    except Exception as error:  # Neither library has a narrower base class.
        raise AutoagentError(f"the model in {folder} is damaged; delete that folder") from error

    def embed(text: str) -> list[float]:
        ids = tokenizer.encode(text, padding=None, truncation=Truncation(_MAX_TOKENS)).ids
        inputs = {
            "input_ids": [ids],
            "attention_mask": [[1] * len(ids)],
            "token_type_ids": [[0] * len(ids)],
        }
        token_vectors = session.run(None, inputs)[0][0]
        return list(token_vectors.mean(axis=0).tolist())

    return embed


def _download(folder: Path, tell_user: Callable[[str], None]) -> None:
    from huggingface_hub import constants, hf_hub_download

    if constants.HF_HUB_OFFLINE:
        raise AutoagentError(f"{REPOSITORY} is not in {folder}, and HF_HUB_OFFLINE is set")
    tell_user(f"Downloading {REPOSITORY} (90 MB, once), to search memories by meaning.")
    try:
        for name in (_TOKENIZER, _WEIGHTS):
            hf_hub_download(REPOSITORY, name, local_dir=folder)
    except Exception as error:  # The hub's own errors, its HTTP library's, and the disk's.
        raise AutoagentError(
            f"{REPOSITORY} could not be downloaded ({type(error).__name__}); "
            "the next run tries again"
        ) from error
