"""Playing several agents on one scripted server, and stopping their run at any event."""

import re
import shutil
import ssl
from itertools import count

from autoagent.app.agent import Agent
from autoagent.engine.recorder import Recorder
from autoagent.sandbox.confinement import Sandbox


def speaker(request):
    return re.match(r"You are (.+?)\.", request.system)[1]


def cast(server, **scripts):
    """Each agent's replies, by its name. A request that is sent again gets the same reply."""
    server.respond = lambda r: scripts[speaker(r)][len(r["messages"]) // 2 - 1]


def asked(server, name):
    return [request for request in server.requests if speaker(request) == name]


class Killed(BaseException):
    """Nothing catches it, and nothing is recorded after it: the journal is as after kill -9."""


def killed_at_every_event(server, workspace, monkeypatch, **options):
    """For each write to the journal: die after it, resume, and yield the result and all events."""
    record, options = Recorder.record, {"workspace": workspace, "base_url": server.url, **options}
    # Each start would spend most of its time on these two, which play no part here.
    monkeypatch.setattr(Sandbox, "why_unconfined", None)
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)
    for last in count(3):  # The first two start the run.
        writes, events = count(1), []

        def dying(self, *batch, last=last, writes=writes, **more):
            with self.lock:
                if (number := next(writes) if batch[0].stored else 0) <= last:
                    record(self, *batch, **more)
                if number >= last:
                    raise Killed

        shutil.rmtree(workspace)
        agent = Agent("Do the job.", model="test-model", on_event=events.append, **options)
        with monkeypatch.context() as patch:
            patch.setattr(Recorder, "record", dying)
            try:
                agent.run()
                return
            except Killed:
                pass
        if events[-1].type == "run_ended":
            return
        yield agent.resume(events[0].run), events
