"""An editor made of the SDK's client, for tests that do not await."""

import asyncio
import threading

import acp
from acp import schema
from acp._transport import memory_transport_pair

from autoagent.acp.server import Server

REQUESTS = {
    "session/update": schema.SessionNotification,
    "session/request_permission": schema.RequestPermissionRequest,
    "fs/read_text_file": schema.ReadTextFileRequest,
}


def check(message):
    """The SDK's client forgives much. Its models, which are made from the schema, do not."""
    assert message["jsonrpc"] == "2.0"
    if model := REQUESTS.get(message.get("method")):
        parsed = model.model_validate(message["params"])
        sent = parsed.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)
        assert sent == message["params"]


class Editor:
    def __init__(self, options=None, *, sockets=None, **able):
        """With `sockets`, an agent reads the first and writes the second."""
        self.messages, self.asked, self.answers, self.buffers = [], [], [], {}
        self.is_asking = threading.Event()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.server, self._writers = None, []
        self._soon(self._connect(options, sockets)).result(30)
        capabilities = schema.ClientCapabilities.model_validate(able)
        self.about = self.do("initialize", protocol_version=1, client_capabilities=capabilities)

    async def _connect(self, options, sockets):
        if sockets is None:
            ours, theirs = memory_transport_pair()
            self.server, ends = Server(options), [ours]
            self._serving = acp.core.AgentSideConnection(self.server.as_agent(), theirs)
        else:
            out, back = [await asyncio.open_connection(sock=each) for each in sockets]
            ends, self._writers = [out[1], back[0]], [out[1], back[1]]
        self._agent = acp.connect_to_agent(
            self, *ends, use_unstable_protocol=True, observers=[self._observe]
        )

    def _observe(self, event):
        self.messages.append((event.direction.value, event.message))

    def _soon(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def begin(self, method, **params):
        return self._soon(getattr(self._agent, method)(**params))

    def do(self, method, **params):
        return self.begin(method, **params).result(30)

    def new(self, folder, *servers):
        self.session = self.do("new_session", cwd=str(folder), mcp_servers=[*servers]).session_id
        return self.session

    def load(self, folder, session):
        self.session = session
        self.do("load_session", cwd=str(folder), session_id=session, mcp_servers=[])

    def start(self, *blocks):
        blocks = [schema.TextContentBlock(text=b) if isinstance(b, str) else b for b in blocks]
        return self.begin("prompt", session_id=self.session, prompt=blocks)

    def say(self, *blocks):
        return self.start(*blocks).result(30).stop_reason

    def cancel(self):
        self.do("cancel", session_id=self.session)

    def close(self):
        async def end():
            if self.server:
                await self.server.close()
                await self._serving.close()
            await self._agent.close()
            for writer in self._writers:
                writer.close()
                await writer.wait_closed()
            for task in asyncio.all_tasks() - {asyncio.current_task()}:
                task.cancel()

        self._soon(end()).result(30)
        self._loop.call_soon_threadsafe(self._loop.stop)
        for direction, message in self.messages:
            if direction == "incoming":
                check(message)

    def updates(self, kind, session=None):
        return [
            message["params"]["update"]
            for _, message in list(self.messages)
            if message.get("method") == "session/update"
            and message["params"]["sessionId"] == (session or self.session)
            and message["params"]["update"]["sessionUpdate"] == kind
        ]

    def text(self, kind="agent_message", session=None):
        return "".join(each["content"]["text"] for each in self.updates(f"{kind}_chunk", session))

    @property
    def calls(self):
        """Each as it stands after its updates."""
        calls = {call["toolCallId"]: dict(call) for call in self.updates("tool_call")}
        for update in self.updates("tool_call_update"):
            calls[update["toolCallId"]] |= update
        return list(calls.values())

    async def session_update(self, **_):
        pass

    async def request_permission(self, tool_call, options, **_):
        self.asked.append((tool_call, options))
        self.is_asking.set()
        if (answer := self.answers.pop(0)) == "never":
            await asyncio.Event().wait()
        if answer == "cancelled":
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())
        option = next(option for option in options if option.kind == answer)
        outcome = schema.AllowedOutcome(option_id=option.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def read_text_file(self, path, **_):
        if path not in self.buffers:
            raise acp.RequestError.resource_not_found(path)
        return schema.ReadTextFileResponse(content=self.buffers[path])

    async def create_elicitation(self, **_):
        return schema.AcceptElicitationResponse(content={"answer": self.answers.pop(0)})


def picture(data):
    return schema.ImageContentBlock(data=data, mime_type="image/png")


def link(uri):
    return schema.ResourceContentBlock(name="link", uri=uri)


def embedded(uri, **content):
    return schema.EmbeddedResourceContentBlock(resource={"uri": uri, **content})
