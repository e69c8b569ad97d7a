"""Pictures, speech and transcripts, through the OpenAI API."""

import base64
import itertools
import os
import re
from typing import Literal, TypeVar

from autoagent.commands.media_api import IMAGE, SPEECH, TRANSCRIPTION, MediaApi
from autoagent.core.call import Call
from autoagent.core.commands import Effect, Output, command
from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError
from autoagent.core.records import Usage
from autoagent.core.text import suffix_of
from autoagent.workspace.paths import Workspace

# The API's own limits.
MAX_PROMPT_CHARACTERS = 32_000
MAX_SPEECH_CHARACTERS = 4_096
MAX_AUDIO_BYTES = 25_000_000

_IMAGE_FORMATS: dict[str, Literal["png", "jpeg", "webp"]] = {
    ".png": "png",
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".webp": "webp",
}
_SPEECH_FORMATS: dict[str, Literal["mp3", "wav", "opus", "aac", "flac"]] = {
    ".mp3": "mp3",
    ".wav": "wav",
    ".opus": "opus",
    ".aac": "aac",
    ".flac": "flac",
}
_AUDIO_SUFFIXES = (".mp3", ".wav", ".m4a", ".flac", ".ogg", ".webm", ".mp4", ".mpeg", ".mpga")
_UPLOAD_SUFFIXES = {suffix: suffix for suffix in _AUDIO_SUFFIXES} | {".opus": ".ogg"}
_IMAGE_SIGNATURES = (b"\x89PNG", b"\xff\xd8", b"RIFF")

T = TypeVar("T")


@command(effect=Effect.WEB, writes=True, unavailable=IMAGE.unavailable(), rare=True)
def generate_image(
    call: Call, api: MediaApi, workspace: Workspace, prompt: str, file: str | None = None
) -> Output:
    """Draw a picture from a description, and save it.

    Code receives the path of the image: a .png, .jpg or .webp file.
    """
    _check_length("prompt", prompt, MAX_PROMPT_CHARACTERS)
    file = file or _unused_name(workspace, prompt)
    image_format = _by_suffix(file, _IMAGE_FORMATS)
    # Opened first, so that a path that cannot be written costs nothing.
    with workspace.writing(file) as target:
        reply = api.request(
            call,
            IMAGE,
            1,
            lambda client, model: client.images.generate(
                model=model, prompt=prompt, output_format=image_format
            ),
        )
        usage = _tokens(reply)
        units = {"output_image_tokens": usage.output_tokens}
        api.spend(call, IMAGE, 1, usage, units)
        target.write(_picture(reply))
    return _saved(workspace, file)


@command(effect=Effect.WEB, writes=True, unavailable=SPEECH.unavailable(), rare=True)
def text_to_speech(
    call: Call, api: MediaApi, workspace: Workspace, environment: Environment, text: str, file: str
) -> Output:
    """Speak a text aloud into an audio file, such as .mp3.

    Code receives the path of the recorded voice.
    """
    _check_length("text", text, MAX_SPEECH_CHARACTERS)
    audio_format = _by_suffix(file, _SPEECH_FORMATS)
    voice = environment.get("AUTOAGENT_VOICE") or "alloy"
    with workspace.writing(file) as target:
        reply = api.request(
            call,
            SPEECH,
            len(text) / 1_000,
            lambda client, model: client.audio.speech.create(
                model=model, input=text, voice=voice, response_format=audio_format
            ),
        )
        api.spend(call, SPEECH, len(text) / 1_000, Usage(), {"input_characters": len(text)})
        content_type = reply.response.headers.get("content-type", "")
        if not reply.content or content_type.startswith(("text/", "application/json")):
            raise CommandError("The server's answer holds no audio.")
        target.write(reply.content)
    return _saved(workspace, file)


@command(effect=Effect.WEB, unavailable=TRANSCRIPTION.unavailable(), rare=True)
def read_audio_from_file(call: Call, api: MediaApi, workspace: Workspace, file: str) -> str:
    """Transcribe the speech in an audio file."""
    name = f"audio{_by_suffix(file, _UPLOAD_SUFFIXES)}"
    audio = workspace.read_bytes(file, MAX_AUDIO_BYTES)
    if not audio:
        raise CommandError(f'"{file}" is empty.')
    reply = api.request(
        call,
        TRANSCRIPTION,
        len(audio) / 1e6,
        lambda client, model: client.audio.transcriptions.create(model=model, file=(name, audio)),
    )
    seconds = _count(reply, "usage", "seconds")
    units = {
        "audio_seconds": seconds,
        "input_audio_seconds": seconds,
        "input_audio_tokens": _count(reply, "usage", "input_token_details", "audio_tokens"),
    }
    api.spend(call, TRANSCRIPTION, len(audio) / 1e6, _tokens(reply), units)
    if not isinstance(text := getattr(reply, "text", None), str):
        raise CommandError("The server's answer holds no transcript.")
    return text.strip() or f'No speech was heard in "{file}".'


def _check_length(name: str, text: str, limit: int) -> None:
    if not text.strip():
        raise CommandError(f"The {name} is empty.")
    if len(text) > limit:
        raise CommandError(
            f"The {name} has {len(text):,} characters; the limit is {limit:,}. Shorten or split it."
        )


def _by_suffix(file: str, choices: dict[str, T]) -> T:
    try:
        return choices[suffix_of(file)]
    except KeyError:
        raise CommandError(f'"{file}" must end in one of {", ".join(choices)}.') from None


def _unused_name(workspace: Workspace, prompt: str) -> str:
    stem = "-".join(re.findall(r"\w+", prompt.lower())[:6])[:48] or "image"
    names = (f"{stem}{f'-{number}' if number > 1 else ''}.png" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(workspace.root / name))


def _picture(reply: object) -> bytes:
    try:
        data = base64.b64decode(reply.data[0].b64_json)  # type: ignore[attr-defined]
    except (AttributeError, LookupError, TypeError, ValueError):
        data = b""
    if not data.startswith(_IMAGE_SIGNATURES):
        raise CommandError("The server's answer holds no picture. It must send one as b64_json.")
    return data


def _tokens(reply: object) -> Usage:
    return Usage(
        input_tokens=int(_count(reply, "usage", "input_tokens")),
        output_tokens=int(_count(reply, "usage", "output_tokens")),
    )


def _count(value: object, *path: str) -> float:
    """A figure in a reply, or 0: the client does not check that a reply has the right shape."""
    for name in path:
        value = getattr(value, name, None)
    return value if isinstance(value, int | float) and value > 0 else 0


def _saved(workspace: Workspace, file: str) -> Output:
    path = workspace.resolve(file)
    name = workspace.relative(path)
    return Output(f"Saved {name} ({path.stat().st_size:,} bytes).", value=name)
