"""Choosing the project and session of a coding turn, and naming a new session's branch."""

import asyncio
import re
import unicodedata
from collections.abc import Collection
from dataclasses import replace
from itertools import count

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role, place_of
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Turn, TurnRecords
from hydra_gateway.core.turns.runner import queue_of
from hydra_gateway.features.coding.lifecycle.issue_reader import IssueReader
from hydra_gateway.features.coding.lifecycle.session_bases import Base, SessionBases
from hydra_gateway.features.coding.projects.origins import Origins
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.records import SessionRecord, Sessions, next_target
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.tools.forges.mentions import Mention, issue_in, mention_in
from hydra_gateway.tools.forges.quotes import pull_context
from hydra_gateway.tools.workspace import merges
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.projects import Project, Projects, named_in

WHICH_PROJECT = "project"
MOST_BUTTONS = 20
NONE_OPEN = "No project is open to members. An owner opens one with `/project share`."
_FILLER = re.compile(
    "a|an|and|are|at|be|by|can|could|do|does|for|from|how|i|in|into|is|it|its|me|my|of|on|or|our"
    "|please|pls|so|that|the|this|to|we|what|when|why|with|would|you"
)


@frozen
class SessionPicker:
    settings: Settings
    projects: Projects
    sessions: Sessions
    conversations: Conversations
    records: TurnRecords
    workplaces: Workplaces
    checkpoints: Checkpoints
    origins: Origins
    bases: SessionBases
    issue_reader: IssueReader
    redactor: Redactor
    timing: Timing

    async def workplace(self, progress: Progress) -> Workplace:
        self.workplaces.repair()
        turn = progress.turn
        if not (session := self.sessions.get(turn.session_id)):
            issue, is_the_task = issue_in(turn.text) or (None, False)
            pull = None if is_the_task else mention_in(turn.text)
            project, mention = await self._project_for(pull or issue, is_the_task, progress)
            if mention:
                if pull:
                    session = await self.for_pull(project, mention.number, progress)
                else:
                    session = await self._for_issue(project, mention.number, is_the_task, progress)
            session = session or await self._wanted_or_new(project, progress)
            self._settle(session, progress)
        if session.trusted and self._follows_others_words(turn):
            session = self.sessions.change(session, trusted=False)
        progress.label(escape(session.name))
        place = self.workplaces.of(session)
        if not place.project.is_open_to(turn.role):
            raise TurnError(NONE_OPEN)
        return place

    async def for_issue_in(self, text: str, progress: Progress) -> SessionRecord | None:
        """A new session that has been given the issue which the text names. It is not entered."""
        issue, is_the_task = issue_in(text) or (None, False)
        if not issue:
            return None
        project, issue = await self._project_for(issue, is_the_task, progress)
        if not issue:
            return None
        return await self._for_issue(project, issue.number, is_the_task, progress, text)

    async def _project_for(
        self, mention: Mention | None, is_the_task: bool, progress: Progress
    ) -> tuple[Project, Mention | None]:
        """With the mention, if it is of something that this project's forge may have."""
        turn = progress.turn
        clones = await self._clones(mention, turn)
        if mention and mention.repository and not clones:  # Some other project's.
            mention = None
        if mention and is_the_task and not (clones or turn.task_id or turn.details.branch):
            # "In shop" wins over the conversation's project, which has other issues.
            clones = named_in(turn.text, self.projects.open_to(turn.role))
        project = await self.project(progress, clones)
        is_there = mention and await self.origins.has_pull_requests(project)
        return project, mention if is_there else None

    def fitting(
        self, conversation: str, role: Role, wanted: str | None, among: list[Project] | None = None
    ) -> list[Project]:
        """The project that is wanted, or the conversation's; otherwise all the open ones."""
        if not (candidates := among or self.projects.open_to(role)):
            raise TurnError(NONE_OPEN)
        bound = wanted or self.conversations.get(conversation).project
        if bound and not self.projects.at(bound).is_open_to(role):
            raise TurnError("This conversation works on a project that is closed to members.")
        return [each for each in candidates if str(each.path) == bound] or candidates

    async def project(self, progress: Progress, among: list[Project] | None = None) -> Project:
        turn = progress.turn
        fitting = self.fitting(turn.conversation, turn.role, turn.details.project, among)
        if turn.task_id and turn.details.project not in (None, "", str(fitting[0].path)):
            raise TurnError("This task's project is not available for that. Schedule it again.")
        fitting = named_in(turn.text, fitting) or fitting
        if turn.details.names_project and not (among or named_in(turn.text, fitting)):
            fitting = named_in(turn.text, self.projects.open_to(turn.role)) or fitting
        if len(fitting) == 1:
            return fitting[0]
        recent = sorted(fitting, key=lambda each: -each.path.stat().st_mtime)[:MOST_BUTTONS]
        options = (Option(p.key, shorten(p.name, 40)) for p in sorted(recent, key=lambda p: p.name))
        question = Question(
            WHICH_PROJECT,
            "Which project is this for? Tap one, or send `/project <name>`.",
            (*options, Option(NO, "Cancel")),
            role=turn.role,
            sender=turn.sender,
            by_number_only=True,
        )
        key = (await progress.confirm(question, "Cancelled.")).answer
        if not (chosen := next((each for each in fitting if each.key == key), None)):
            raise TurnError("That project is no longer there. /project lists them.")
        return chosen

    async def up_to_date_session(
        self, progress: Progress, project: Project, words: str
    ) -> SessionRecord:
        """Create a session from the checked-out branch, fetched first. It is not entered."""
        base = await self._base(project, progress)
        return await self.new_session(progress.turn, project, words, enter=False, base=base)

    async def new_session(
        self,
        turn: Turn,
        project: Project,
        words: str,
        pull_head: str | None = None,
        *,
        enter: bool = True,
        base: Base | None = None,
    ) -> SessionRecord:
        """Create a session from the commit that the user has checked out, or a pull request's."""
        title = shorten(self.redactor.clean(words), 70) or "Work from a picture"
        record = SessionRecord(
            turn.conversation, str(project.path), title, str(project.path), self.timing.now()
        )
        git = Git(project.root, self.workplaces.git_environment)
        head = None
        if project.is_repository:
            await asyncio.to_thread(git, "rev-parse", "--git-dir")  # A broken one is an error.
            head = await asyncio.to_thread(git.commit_of, "HEAD")
        if not head:
            return self.sessions.begin(record, enter=enter and not turn.task_id)
        await self.origins.note(project)
        head, checked_out, _ = base or Base(head, await asyncio.to_thread(git.branch))
        branch = None
        # Another conversation may take the name while git is looking.
        while not branch or branch in self.sessions.branches_used(record.project):
            used = self.sessions.branches_used(record.project)
            branch = await asyncio.to_thread(branch_name, git, title, used)
        name = f"{project.name[:40]}-{project.key[:4]}-{branch[len('hydra/') :]}"
        record = replace(
            record,
            directory=str(self.settings.home / "worktrees" / name),
            branch=branch,
            base=pull_head or head,
            base_branch=None if pull_head else checked_out,
            trusted=not pull_head and not self._follows_others_words(turn),
        )
        return self.sessions.begin(record, enter=enter and not turn.task_id)

    def _follows_others_words(self, turn: Turn) -> bool:
        """Anyone may write in a thread, and the agent reads it."""
        if not place_of(turn.address):
            return turn.details.others_words and not turn.details.thread
        return self.records.has_others_words(turn.conversation)

    async def _base(self, project: Project, progress: Progress) -> Base | None:
        git = Git(project.root, self.workplaces.git_environment)
        if not project.is_repository or not (
            head := await asyncio.to_thread(git.commit_of, "HEAD")
        ):
            return None
        await self.origins.note(project)
        base = await self.bases.for_new_work(project, head, progress.turn.details.branch)
        if base.note:
            progress.shown_text.preface(base.note)
        return base

    async def _wanted_or_new(self, project: Project, progress: Progress) -> SessionRecord:
        turn = progress.turn
        if turn.task_id or not (session := self._wanted(project, progress)):
            return await self.up_to_date_session(progress, project, turn.text)
        is_anew = self.workplaces.of(session).gave_up_its_worktree  # Perhaps days ago.
        if is_anew and (base := await self._base(project, progress)):
            return self.sessions.change(session, base=base.commit, base_branch=base.branch)
        return session

    async def _for_issue(
        self, project: Project, number: int, is_the_task: bool, progress: Progress, apart: str = ""
    ) -> SessionRecord | None:
        """The session that has been given the issue. None if there is no reading it.

        `apart` is the request of a run, which gets a session of its own.
        """
        progress.status(f"Reading #{number} of {escape(project.name)}…")
        origin = await self.origins.of(project, progress)
        try:
            issue = await (forge := origin.known_forge()).issue(number)
            read = None if issue.is_pull else await self.issue_reader.read(forge, issue, progress)
        except TurnError as error:
            if is_the_task:
                raise TurnError(
                    f"I could not read #{number}, so nothing was started. {error}"
                ) from None
            progress.tell(f"I could not read #{number}, so I am continuing without it. {error}")
            return None
        if not read and apart:
            raise TurnError(f"#{number} is a pull request. Work on it with /code or /draft.")
        if not read:
            return await self.for_pull(project, number, progress)
        turn = progress.turn
        is_reply = bool(turn.details.target and turn.details.target.chosen)
        session = None if turn.task_id or apart else self._wanted(project, progress)
        if not session or (is_the_task and not is_reply and read.heading not in session.background):
            words = issue.title if is_the_task else apart or turn.text
            session = await self.up_to_date_session(progress, project, words)
        if read.outsider and session.trusted:
            session = self.sessions.change(session, trusted=False)
            progress.tell(read.warning)
        if read.text in session.background:
            return session
        if session.briefed_to:
            self.sessions.tell_agent(session, read.text)
        background = f"{session.background}\n\n{read.text}".strip()
        return self.sessions.change(session, background=background)

    async def _clones(self, mention: Mention | None, turn: Turn) -> list[Project]:
        if not mention or not mention.repository:
            return []
        return await self.origins.clones_of(mention.repository, self.projects.open_to(turn.role))

    def _settle(self, session: SessionRecord, progress: Progress) -> None:
        """Give the turn its session, and with it the messages that were sent to follow it."""
        turn, here = progress.turn, self.conversations.get(progress.turn.conversation)
        queue, target = queue_of(turn), turn.details.target
        progress.note(session_id=session.id)
        if turn.task_id or (target and target.session == session.id):
            return
        for other in self.records.open_in(turn.conversation):
            theirs = other.details.target
            if theirs and theirs.chosen and self.sessions.get(theirs.session):
                continue  # A reply stays with the session that it answers.
            if other.id != turn.id and theirs and (theirs.session or theirs.start) == queue:
                moved = replace(
                    other.details,
                    target=replace(theirs, session=session.id, start=""),
                    project=session.project,
                )
                self.records.change(other, details=moved)
        # Answering "Which project?" with /project changes the conversation's too.
        since_chosen = replace(here, project=turn.details.project)
        looked_at = (
            next_target(here),
            *[next_target(since_chosen)] * (here.project == session.project),
        )
        if not target or replace(target, chosen=False) in looked_at:
            self.sessions.enter(session, turn.conversation)

    def _wanted(self, project: Project, progress: Progress) -> SessionRecord | None:
        turn, target = progress.turn, progress.turn.details.target
        session = (
            self.sessions.get(target.session)
            if target
            else self.sessions.current(turn.conversation)
        )
        if target and target.chosen and target.session and not session:
            progress.tell("That session has been cleaned up, so this starts a new one.")
        if not session or session.project != str(project.path):
            return None
        worktree = self.workplaces.of(session).worktree
        if worktree and session.prepared and not worktree.exists:
            progress.tell(
                f"The worktree of {code(worktree.branch)} is gone, so this starts a new session."
            )
            return None
        return session

    async def for_pull(self, project: Project, number: int, progress: Progress) -> SessionRecord:
        conversation = progress.turn.conversation
        progress.status(f"Fetching #{number} of {escape(project.name)}…")
        origin = await self.origins.of(project, progress)
        forge = origin.known_forge()
        pull = await forge.pull(number)
        background, commented = await pull_context(forge, pull)
        head = await asyncio.to_thread(origin.remote().fetch, f"refs/pull/{number}/head")
        for session in filter(
            None, (self.sessions.current(conversation), *self.sessions.of(conversation))
        ):
            place = self.workplaces.of(session)
            same = (session.project, session.pull) == (str(project.path), number)
            if same and place.worktree and place.worktree.exists:
                if not progress.turn.task_id:
                    self.sessions.enter(session, conversation)
                if commented:  # Anyone may comment, and the agent reads it.
                    self.sessions.change(session, trusted=False)
                await self.catch_up(place, head, background)
                return self.sessions.change(place.session, background=background)
        session = await self.new_session(progress.turn, project, f"PR {number} {pull.title}", head)
        return self.sessions.change(session, pull=number, pushed=head, background=background)

    async def catch_up(self, place: Workplace, head: str, background: str) -> None:
        """Bring a pull request's newest commit and context into its session."""
        async with self.workplaces.holding(place):
            session, worktree = place.session, place.in_git()
            if background != session.background and session.briefed_to:
                self.sessions.tell_agent(session, background)
            if head != session.pushed:
                self.sessions.change(session, trusted=False)
                self.checkpoints.forget(place)
                conflicts = await asyncio.to_thread(
                    merges.merge_into_worktree, worktree, head, session.title
                )
                # Someone else's pull request is what the session's change starts from.
                base = session.base if session.base_branch else head
                self.sessions.change(session, pushed=head, base=base)
                left = f" Resolve the conflicts in {', '.join(conflicts)}." if conflicts else ""
                self.sessions.tell_agent(session, f"New commits were merged in.{left}")


def branch_name(git: Git, text: str, used: Collection[str]) -> str:
    """A readable, unused branch name from the words that began the work."""
    plain = unicodedata.normalize("NFKD", text[:500]).encode("ascii", "ignore").decode().lower()
    words = [word[:16] for word in re.findall("[a-z0-9]+", plain) if not _FILLER.fullmatch(word)]
    refs = git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").splitlines()
    # Git cannot have both a branch called hydra and branches under hydra/.
    stem = ("hydra-" if "refs/heads/hydra" in refs else "hydra/") + ("-".join(words[:4]) or "work")
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(n for n in names if n not in used and not any(r.endswith(f"/{n}") for r in refs))
