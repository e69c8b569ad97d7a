"""Pictures, speech and transcripts, through the OpenAI API."""

import base64
import itertools
import os
import re
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Literal, TypeVar

from autoagent.commands.media_api import IMAGE, SPEECH, TRANSCRIPTION, MediaApi
from autoagent.core.call import Call
from autoagent.core.commands import Effect, Output, command
from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError
from autoagent.core.prompts import render
from autoagent.core.records import Usage
from autoagent.core.text import one_line, suffix_of
from autoagent.models.traits import speaks_in_chat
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
_Sound = Literal["mp3", "wav", "opus", "aac", "flac"]
_SPEECH_FORMATS: dict[str, _Sound] = {
    ".mp3": "mp3",
    ".wav": "wav",
    ".opus": "opus",
    ".aac": "aac",
    ".flac": "flac",
}
_AUDIO_SUFFIXES = (".mp3", ".wav", ".m4a", ".flac", ".ogg", ".webm", ".mp4", ".mpeg", ".mpga")
_UPLOAD_SUFFIXES = {suffix: suffix for suffix in _AUDIO_SUFFIXES} | {".opus": ".ogg"}
_IMAGE_SIGNATURES = (b"\x89PNG", b"\xff\xd8", b"RIFF")
# Chinese and Japanese have no spaces, so each character counts alone.
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+")
_LEAST_LIKENESS = 0.8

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
    speak = _speak_in_chat if speaks_in_chat(api.model(SPEECH)) else _speak
    with workspace.writing(file) as target:
        audio, said = speak(call, api, text, voice, audio_format)
        if not audio:
            raise CommandError("The server's answer holds no audio.")
        # A chat model may answer a text instead of reading it.
        asked, heard = (_WORD.findall(each.casefold()) for each in (text, said))
        if SequenceMatcher(None, asked, heard, autojunk=False).ratio() < _LEAST_LIKENESS:
            raise CommandError(
                f'Nothing was saved: the voice said "{one_line(said, 300)}" instead. Write '
                "numbers and signs as words, and try again."
            )
        target.write(audio)
    return _saved(workspace, file, "" if asked == heard else f" Its words differ. It says: {said}")


def _speak(call: Call, api: MediaApi, text: str, voice: str, kind: _Sound) -> tuple[bytes, str]:
    """The audio, and the words in it."""
    reply = api.request(
        call,
        SPEECH,
        len(text) / 1_000,
        lambda client, model: client.audio.speech.create(
            model=model, input=text, voice=voice, response_format=kind
        ),
    )
    api.spend(call, SPEECH, len(text) / 1_000, Usage(), {"input_characters": len(text)})
    content_type = reply.response.headers.get("content-type", "")
    return b"" if content_type.startswith(("text/", "application/json")) else reply.content, text


def _speak_in_chat(
    call: Call, api: MediaApi, text: str, voice: str, kind: _Sound
) -> tuple[bytes, str]:
    reply = api.request(
        call,
        SPEECH,
        len(text) / 1_000,
        lambda client, model: client.chat.completions.create(
            model=model,
            modalities=["text", "audio"],
            audio={"voice": voice, "format": kind},
            messages=[
                {"role": "system", "content": render("media.read_aloud")},
                {"role": "user", "content": text},
            ],
        ),
    )
    units = {
        "output_audio_tokens": _count(reply, "usage", "completion_tokens_details", "audio_tokens")
    }
    api.spend(call, SPEECH, len(text) / 1_000, _tokens(reply, "prompt", "completion"), units)
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        if audio := reply.choices[0].message.audio:
            return base64.b64decode(audio.data), audio.transcript.strip()
    return b"", ""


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


def _tokens(reply: object, read: str = "input", written: str = "output") -> Usage:
    return Usage(
        input_tokens=int(_count(reply, "usage", f"{read}_tokens")),
        output_tokens=int(_count(reply, "usage", f"{written}_tokens")),
    )


def _count(value: object, *path: str) -> float:
    """A figure in a reply, or 0: the client does not check that a reply has the right shape."""
    for name in path:
        value = getattr(value, name, None)
    return value if isinstance(value, int | float) and value > 0 else 0


def _saved(workspace: Workspace, file: str, note: str = "") -> Output:
    path = workspace.resolve(file)
    name = workspace.relative(path)
    return Output(f"Saved {name} ({path.stat().st_size:,} bytes).{note}", value=name)
