import json

import pytest


@pytest.fixture
def mcp_file(tmp_path):
    def write(**servers):
        (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        return tmp_path / "mcp.json"

    return write
