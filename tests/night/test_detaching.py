import json
import os
import subprocess
import threading

from autoagent.cli.detaching import detach
from tests.scripted import done

SECRET = "s3cr3t-0f-the-night"


def test_any_thread_can_detach_a_run_and_its_words_stay_off_the_command_line(
    cli, server, run_flags, capfd
):
    release, codes = threading.Event(), []
    server.script(lambda _: release.wait(60) and done())
    reader, writer = os.pipe()  # As the shell's <(...) gives it.
    os.set_inheritable(reader, True)
    os.write(writer, "Sum the café's bills.".encode())
    os.close(writer)
    words = ["run", "--json", "--env", f"TOKEN={SECRET}", "--goal-file", f"/dev/fd/{reader}"]
    thread = threading.Thread(target=lambda: codes.append(detach([*words, *run_flags])))
    thread.start()
    thread.join()
    os.close(reader)
    said = json.loads(capfd.readouterr().out)
    shown = subprocess.check_output(["ps", "-ww", "-o", "args=", "-p", str(said["pid"])], text=True)
    session = os.getsid(said["pid"])
    release.set()
    assert (codes, session, shown.split()[-2:]) == ([0], said["pid"], ["autoagent", "run"])
    assert cli("attach", said["run"]).code == 0
    assert "Sum the café's bills." in server.requests[0].system
