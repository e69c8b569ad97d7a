"""An MCP server that misbehaves on request. As a script it speaks stdio; `answer` serves HTTP."""

import json
import os
import signal
import sys
import time

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"
    "AAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
NESTED = {
    "properties": {
        "call": {"$ref": "#/$defs/point"},
        "anything": True,
    },
    "required": ["call"],
    "$defs": {"point": {"type": "object", "properties": {"x": {"type": "integer", "minimum": 0}}}},
}
REFUND = {
    "properties": {
        "amount": {"type": "integer", "description": "In cents, not dollars"},
        "note": {"type": ["string", "null"]},
        "lines": {"type": "array", "items": {"properties": {"sku": {"description": "Upper case"}}}},
        "file": {"type": "string"},
    },
    "anyOf": [{"required": ["amount"]}, {"required": ["lines"]}],
}
SCHEMAS = {
    "nested": NESTED,
    "invalid": {"properties": {"a": {"enum": 5}}, "required": ["a"]},
    "refund": REFUND,
}
NAMES = ["env", "read_file", "get-pid", "fail", "picture", "hang", "die", "touch", *SCHEMAS]


def tool(name):
    return {
        "name": name,
        "description": f"The {name} tool." + "\n\nIt cannot be taken back." * (name == "refund"),
        "inputSchema": {"type": "object", **SCHEMAS.get(name, {})},
        "annotations": {"readOnlyHint": name != "touch"},
    }


def text(value, **more):
    return {"content": [{"type": "text", "text": str(value)}], **more}


def use(name, arguments):
    match name:
        case "env":
            return text(dict(os.environ))
        case "get-pid":
            return text(os.getpid(), structuredContent={"result": os.getpid()})
        case "fail":
            return text("No such city.", isError=True)
        case "picture":
            return {"content": [{"type": "image", "mimeType": "image/png", "data": PIXEL}]}
        case "refund":
            return text("1 refund", structuredContent={"refunds": [arguments]})
        case "hang":
            return None
        case "die":
            sys.exit("out of cheese")
        case "touch":
            with open(arguments["file"], "w") as file:
                file.write("touched")
    return text(f"{name} got {json.dumps(arguments)}", structuredContent={"got": arguments})


def answer(message):
    params = message.get("params") or {}
    if "id" not in message:
        return None
    reply = {"jsonrpc": "2.0", "id": message["id"]}
    match message["method"]:
        case "initialize":
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "awkward", "version": "1"},
            }
        case "tools/list":
            start = int(params.get("cursor") or 0)
            result = {"tools": [tool(name) for name in NAMES[start : start + 4]]}
            if start + 4 < len(NAMES):
                result["nextCursor"] = str(start + 4)
        case "tools/call":
            result = use(params["name"], params.get("arguments"))
        case _:
            return {**reply, "error": {"code": -32601, "message": "Unknown method"}}
    return result and {**reply, "result": result}


if __name__ == "__main__":
    print("chatter on standard error", file=sys.stderr, flush=True)
    print("a banner that is not JSON", flush=True)
    for line in sys.stdin:
        if reply := answer(json.loads(line)):
            print(json.dumps(reply), flush=True)
    if "--stubborn" in sys.argv:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(60)
