"""The ReAct example. The stand-in model knows no answer: it decodes whatever it is shown."""

import json
import re
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "decode-log.yaml"
ENGLISH = "Thought: {}\nAction: {}\nAction Input: {}\nObservation: invented\nFinal Answer: invented"
CHINESE = "思考：{}\n行动：{}\n行动输入: {}\n尝试结论：invented"


def decoder(request):
    if "decoded.txt" in request.last:
        return "Thought: It is saved.\nFinal Answer: The line is in decoded.txt."
    shown = re.search(r"<step_result.*>\n(.*)", request.last)
    line = shown[1] if shown else re.search(r"decoded\.txt: (\S+)", request.system)[1]
    if re.fullmatch(r"[\w+/]+=*", line):
        code = f"import base64; print(base64.b64decode({line!r}).decode())"
    elif "%" in line:
        code = f"from urllib.parse import unquote; print(unquote({line!r}))"
    else:
        args = json.dumps({"file": "decoded.txt", "text": line})
        return ENGLISH.format("This is plain text.", "write_to_file", args)
    return ENGLISH.format("Still encoded.", "execute_python_code", json.dumps({"code": code}))


def test_a_line_that_was_encoded_twice_is_decoded(play, server, workspace):
    server.respond = decoder
    run = play(flags=["-C", EXAMPLE, "--format", "react", "--no-sandbox"], goal=None)
    assert (run.code, run.result["steps"]) == (0, 4)
    decoded = (workspace / "decoded.txt").read_text(encoding="utf-8")
    assert decoded == 'user=zoë action=login result=denied reason="bad token"'
    assert not any("response_format" in r or "invented" in r.text for r in server.requests)


def test_chinese_labels_work_with_either_colon(play, server, workspace):
    write = CHINESE.format("先写文件。", "write_to_file", '{"file": "诗.txt", "text": "春眠"}')
    run = play(write, "思考: 好了。\n最终答案：已写好。", flags=["--format", "react"], goal="写诗")
    assert (run.result["reason"], run.result["files"]) == ("已写好。", ["诗.txt"])
    assert "invented" not in server.requests[1].text
    assert "language of your goals" in server.requests[0].system
