"""What the `bash` and `job` tools do."""

from functools import partial

from tenon.core.details import Ran
from tenon.core.errors import ToolError
from tenon.core.messages import Attachment, Text, User
from tenon.core.text import one_line, plural, printable
from tenon.core.tools import Outcome
from tenon.engine import Action, Session
from tenon.engine.actions import MAX_OUTPUT
from tenon.features.shell.arguments import BashArgs, JobArgs
from tenon.features.shell.job_input import REPLY_SECONDS, type_input, until_prompt
from tenon.workspace.jobs import Job
from tenon.workspace.shell import note_lines, with_notes

MAX_WAIT_SECONDS = 600
LAST_LINES = 15
FIRST_LOOK_SECONDS = 0.3  # long enough to see a job that fails at once


async def run_command(args: BashArgs, action: Action) -> Outcome:
    session = action.session
    if not args.command.strip():
        raise ToolError("The command is empty.")
    if args.timeout is not None and not args.timeout >= 0:
        raise ToolError("timeout is a number of seconds above 0.")
    watch_jobs(session)
    if args.background or args.tty:
        job = await action.start(args.command, timeout=args.timeout, tty=args.tty)
        if args.tty:
            job.announced = True  # if it ends meanwhile, this result says so
            await until_prompt(job, REPLY_SECONDS)
        output, text = await _look(session, job, FIRST_LOOK_SECONDS)
        if job.running:
            more = "input (end a line with \\n), wait" if args.tty else "wait"
            text += f'\n[use("job", {{"id": {job.id}}}) gives new output; it also takes {more} (seconds) and stop]'
        status = f"job {job.id}, {job.status}"
        ran = Ran(args.command, None, round(job.seconds, 3))
        return Outcome(text, "error" if job.exit else "ok", status, ran, note_lines=note_lines(text, output))
    finished = await action.run(args.command, timeout=args.timeout)
    return finished.outcome


async def manage_job(args: JobArgs, action: Action) -> Outcome:
    jobs = action.session.workspace.shell.jobs
    if args.id is None:
        if args.stop or args.wait or args.input:
            raise ToolError("Give the job's id. With no arguments, this tool lists the jobs.")
        lines = [f"{job.id}: {job.status}, {job.seconds:.0f} s: {title(job)}" for job in jobs.all()]
        return Outcome("\n".join(lines) or "There are no jobs.", summary=plural(len(lines), "job"))
    job = jobs.get(args.id)
    seconds = min(args.wait, MAX_WAIT_SECONDS) if args.wait > 0 else 0
    if args.input:
        job.announced = True
        await type_input(action, job, args.input, seconds)
        seconds = 0
    if args.stop:
        await job.end()
    output, text = await _look(action.session, job, seconds)
    return Outcome(text, summary=f"job {job.id}, {job.status}", note_lines=note_lines(text, output))


def watch_jobs(session: Session) -> None:
    session.workspace.shell.jobs.on_change = partial(_jobs_changed, session)


def title(job: Job) -> str:
    return one_line(printable(job.command))


async def _look(session: Session, job: Job, seconds: float) -> tuple[str, str]:
    """The job's new output, alone and with its notes."""
    job.announced = True  # if it ends during the wait, this result says so
    try:
        await job.wait(seconds)
    finally:
        job.announced = not job.running
    output = job.process.unread(_limit(session))
    return output, with_notes(output, [f"job {job.id}: {job.status}", *await job.notes(output)])


def _limit(session: Session) -> int:
    return min(session.result_limit, MAX_OUTPUT)


def _jobs_changed(session: Session) -> None:
    """Keep the status line current, and tell the model of each job that ended by itself."""
    jobs = session.workspace.shell.jobs
    for job in jobs.all():
        if not (job.running or job.announced or job.status == "stopped"):
            job.announced = True
            session.notify(f"job {job.id} ended ({job.status}): {title(job)}")
            last = "\n".join(job.process.output.recent().rstrip().split("\n")[-LAST_LINES:])
            heading = f"Background job {job.id} ended ({job.status}): {title(job)}. The job tool has its output."
            ending = [Attachment("its last lines", last, untrusted=True)] if last else []
            session.tell(User([Text(heading), *ending], source="tenon"))
    running = len(jobs.running())
    if running:
        session.badges["jobs"] = plural(running, "job")
    else:
        session.badges.pop("jobs", None)
    session.refresh()
