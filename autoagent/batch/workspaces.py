"""Jobs that each work in a folder of their own, which ends up in the output folder."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from autoagent.batch.dispatch import Task, Watcher
from autoagent.batch.folder import Line, OutputFolder
from autoagent.batch.jobs import Job
from autoagent.batch.messages import KEPT_IN, JobOutcome, JobRequest, JobResult
from autoagent.batch.transfer import Entry, TransferError
from autoagent.core.decoding import unescape_name
from autoagent.core.text import encodable, one_line

if TYPE_CHECKING:
    from autoagent.batch.cluster import Cluster


@dataclass
class Workspaces:
    folder: OutputFolder
    watcher: Watcher
    inputs: Callable[[Job], list[Entry]]
    is_local: bool
    """Whether the batch started the workers, which then work in the output folder."""
    resumes: bool = False

    def is_finished(self, task: Task) -> bool:
        if self.folder.is_finished(task.job.id, task.fingerprint):
            return True
        self.folder.refuse_foreign(task.job.id)
        return False

    def spent_on(self, task: Task) -> float:
        return 0.0

    def prepare(self, task: Task, request: JobRequest) -> JobRequest:
        own: dict[str, Any] = {"files": self.inputs(task.job)}
        own["replaces_inputs"] = task.job.replaces_inputs
        if self.is_local:
            own["workspace"] = str(self.folder.workspace_for(task.job.id, request.attempt))
        return request.model_copy(update=own)

    def begun(self, task: Task, run: str) -> None:
        pass

    def place(self, task: Task, attempt: str, result: JobResult, cluster: "Cluster") -> Line:
        job, ending = task.job.id, result.ending
        if not self.is_local:
            ending = self._receive(job, attempt, result, cluster)
        elif ending.run:
            self.folder.place_workspace(job, attempt)
        return self.folder.line_of(job, task.fingerprint, ending)

    def drop(self, task: Task, attempt: str) -> None:
        if not self.is_local:
            self.watcher.notice(
                f"Whatever an unfinished attempt at {task.job.id} made is kept on its worker, in "
                f"AUTOAGENT_HOME/{KEPT_IN}/{attempt}."
            )

    def stop(self, tasks: list[Task]) -> None:
        pass

    def left_as(self, task: Task, why_not: JobOutcome) -> Line:
        return self.folder.line_of(task.job.id, task.fingerprint, why_not)

    def _receive(self, job: str, attempt: str, result: JobResult, cluster: "Cluster") -> JobOutcome:
        """Place what a cluster sent. The worker keeps its own copy, unless all of it is here."""
        ending, kept = result.ending, result.kept
        arrived, problem = {entry.path for entry in result.files or ()}, result.problem
        if result.files is not None:
            try:
                self.folder.place_files(job, result.files)
            except TransferError as error:
                arrived, problem = set(), str(error)
        files = [name for name in ending.files if _on_disk(name) in arrived]
        created = [name for name in ending.created if _on_disk(name) in arrived]
        changes: dict[str, Any] = {"files": files, "created": created}
        where = (
            f" All its files are kept on worker {ending.worker}, in {kept.path}." if kept else ""
        )
        if problem:
            reason = f"The run ended as {ending.status}, but its workspace {problem}.{where}"
            changes |= {"status": "failed", "reason": reason, "verified": False}
        elif result.left_out:
            notice = f"Not brought back: {one_line(', '.join(result.left_out), 500)}.{where}"
            changes["notices"] = [*ending.notices, notice]
            self.watcher.notice(f"{job}: {notice}")
        elif kept and result.files is not None:
            cluster.discard(attempt, kept)
        return ending.model_copy(update=changes)


def _on_disk(name: str) -> bytes:
    return os.fsencode(unescape_name(encodable(name)))
