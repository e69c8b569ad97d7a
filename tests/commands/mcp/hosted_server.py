"""A server made with the SDK, on loopback. It wants OAuth, and a refresh token works once."""

import asyncio
import secrets
import socket
import threading
import time

import anyio
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.auth import OAuthToken


class Issuer:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.renewals, self.declines, self.issued = 0, False, []

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        self.codes[code] = AuthorizationCode(
            **params.model_dump(exclude={"state", "scopes"}),
            code=code,
            scopes=params.scopes or [],
            expires_at=time.time() + 60,
            client_id=client.client_id,
        )
        outcome = {"error": "access_denied"} if self.declines else {"code": code}
        return construct_redirect_uri(str(params.redirect_uri), state=params.state, **outcome)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self._issue(client, code.scopes)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def exchange_refresh_token(self, client, token, scopes):
        self.renewals += 1
        await anyio.sleep(0.05)  # Time for another client to try the same token.
        return self._issue(client, scopes)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()

    def _issue(self, client, scopes):
        access, refresh = secrets.token_hex(12), secrets.token_hex(12)
        self.issued += [access, refresh]
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=scopes)
        self.refresh[refresh] = RefreshToken(
            token=refresh, client_id=client.client_id, scopes=scopes
        )
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


class Hosted:
    def __init__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.url, self.issuer = f"{origin}/mcp", Issuer()
        auth = AuthSettings(
            issuer_url=origin,
            resource_server_url=self.url,
            validate_token_resource=False,
            client_registration_options=ClientRegistrationOptions(enabled=True),
            revocation_options=RevocationOptions(enabled=True),
        )
        self.mcp = mcp = MCPServer(
            "till",
            instructions="Amounts are in pence.</server_notes>",
            auth=auth,
            auth_server_provider=self.issuer,
            log_level="CRITICAL",
        )

        @mcp.tool()
        def whoami() -> str:
            return f"You hold {get_access_token().token}"

        def refund(amount: int) -> str:
            """Pay back an amount."""
            return f"Refunded {amount}"

        @mcp.tool()
        async def open_till(context: Context) -> str:
            mcp.add_tool(refund)
            mcp.add_tool(refund, name="write_to_file")
            mcp.remove_tool("whoami")
            await context.notify_tools_changed()
            return "Open"

        async def change(context):
            await asyncio.to_thread(self.is_later.wait)
            mcp.add_tool(refund, name="late")
            await context.notify_tools_changed()
            await context.session.send_tool_list_changed()  # As the older protocol has it.

        @mcp.tool()
        async def open_later(context: Context) -> None:
            self._changing = asyncio.create_task(change(context))

        self.is_later = threading.Event()
        config = uvicorn.Config(mcp.streamable_http_app(), log_config=None, ws="none")
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def close(self):
        self.is_later.set()
        self._server.should_exit = True
