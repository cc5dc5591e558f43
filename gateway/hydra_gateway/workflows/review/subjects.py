"""Finding what is to be reviewed, and pinning it as a git tree."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.features.coding.sessions.records import SessionRecord
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.named_paths import LIKE_A_PATH, leading_paths, leading_words
from hydra_gateway.tools.workspace.projects import Project, named_in
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.review import trees
from hydra_gateway.workflows.review.findings import NothingToReview, Subject
from hydra_gateway.workflows.review.order import Kind, Order, read_order, with_modifiers
from hydra_gateway.workflows.review.past import PastReviews, Review

_LONGEST_DESCRIPTION = 8000


@frozen
class Subjects:
    run: Run

    async def find(self) -> Subject:
        record = self.run.record
        order = read_order(record.request)
        if not order.again:
            return replace(await self._named(order), material_of=record.first_turn)
        past = PastReviews(self.run.uses.records, record.conversation)
        earlier = past.get(order.earlier, or_last_fixed=True)
        was = earlier.outcome.subject
        self.run.segment.change(project=was.project)
        order = order.after(was.order)
        if order.kind:
            subject = replace(await self._named(order), material_of=record.first_turn)
        else:
            subject = await self._same_as(earlier, order)
        if _is_repeat(subject, was) and not record.options.get("attached"):
            raise NothingToReview(
                f"Nothing has changed in {subject.label} since review {earlier.run.id}. "
                f"`/review history {earlier.run.id}` shows it, and /fix works on a finding."
            )
        return replace(subject, earlier=earlier.run.id)

    async def _named(self, order: Order) -> Subject:
        record = self.run.record
        is_pasted = order.rest or record.quoted or record.options.get("attached")
        if order.kind is Kind.PULL:
            subject = await self._pull(order)
        elif order.kind is Kind.BRANCH:
            subject = await self._branch(order)
        elif order.kind is Kind.CHECKOUT:
            subject = await self._checkout(order)
        elif order.number is not None:
            try:
                subject = await self._session(order.number or -1, order)
            except TurnError as error:
                raise TurnError(f"{error} For a pull request, write `/review PR #N`.") from None
        elif order.kind or not is_pasted:
            subject = await self._changes(order)
        else:
            return replace(await self._paths_or_question(order), quoted=record.quoted)
        return replace(subject, words=self._words(order), quoted=record.quoted)

    def _words(self, order: Order) -> str:
        """All of the request if it has prose, since a word taken for syntax may be part of that."""
        return self.run.record.request if order.rest else ""

    async def _same_as(self, earlier: Review, order: Order) -> Subject:
        """The same subject as it is now: in the worktree where it is being fixed, if any."""
        was, session = earlier.outcome.subject, self.run.uses.sessions.get(earlier.session_id)
        if session:
            now = await self._session(session.id, order)
        elif was.kind is Kind.PULL:
            now = await self._pull(replace(order, number=was.pull))
        elif was.kind is Kind.BRANCH:
            now = await self._branch(replace(order, name=was.branch or ""))
        elif was.kind is Kind.CHANGES:
            raise TurnError(f"The session of review {earlier.run.id} is gone. Send /review anew.")
        else:
            now = await self._checkout(order) if was.tree else was
        # What has been committed or merged since is still the change that was reviewed.
        keeps_base = bool(session) or was.kind not in (Kind.PULL, Kind.BRANCH)
        if was.kind is Kind.CHANGES and now.base != now.head:
            keeps_base = False  # It may have merged in other people's work.
        label = now.label if was.base and not session else was.label
        label += f", as fixed in {now.label}" if session and not was.session_id else ""
        return replace(
            was,
            label=label,
            order=order,
            words="\n\n".join(filter(None, (was.words, order.rest))),
            quoted="\n\n".join(filter(None, (was.quoted, self.run.record.quoted))),
            tree=now.tree,
            head=now.head,
            base=was.base if keeps_base else now.base,
            session_id=now.session_id,
            description=now.description or was.description,
            trusted=was.trusted and now.trusted,
        )

    async def _changes(self, order: Order) -> Subject:
        """The first that has any: the session, the checkout, or the branch that is checked out."""
        if (session := self._current()) and session.prepared:
            subject = await self._session(session.id, order)
            if await self._has_changes(subject):
                return subject
        if await self._has_changes(subject := await self._checkout(order)):
            return subject
        with suppress(TurnError):  # With no main branch, there is nothing to compare with.
            name = await asyncio.to_thread((await self.run.workspace.git()).branch)
            branch = await self._branch(replace(order, name=name or ""))
            return branch if await self._has_changes(branch) else subject
        return subject

    async def _has_changes(self, subject: Subject) -> bool:
        git = await self.run.workspace.git()
        return subject.tree != await asyncio.to_thread(git.tree_of, subject.base)

    async def _session(self, number: int, order: Order) -> Subject:
        place = self.run.uses.workplaces.current(self.run.record.conversation, Role.OWNER, number)
        session = place.session
        self.run.segment.change(project=session.project)
        now = await asyncio.to_thread(place.in_git().snapshot)
        base = await asyncio.to_thread(place.base_of, now)
        subject = Subject(Kind.CHANGES, place.label, order, project=session.project, base=base)
        return replace(
            subject, tree=now.tree, head=now.head, session_id=session.id, trusted=session.trusted
        )

    async def _checkout(self, order: Order) -> Subject:
        project, git, head = await self._repository()
        tree = await asyncio.to_thread(trees.on_disk, git)
        label = f"the uncommitted changes in {escape(project.name)}"
        return Subject(
            Kind.CHECKOUT, label, order, project=str(project.path), tree=tree, head=head, base=head
        )

    async def _branch(self, order: Order) -> Subject:
        project, git, _ = await self._repository()
        if not (main := await asyncio.to_thread(trees.main_branch, git)):
            raise TurnError("There is no `main`, `master`, `trunk` or `develop` to compare with.")
        name = order.name or await asyncio.to_thread(git, "branch", "--show-current")
        if not order.name and name in ("", main) and (current := self._current()):
            name = current.branch or name
        if not name:
            raise TurnError("No branch is checked out. Name one: `/review branch <name>`.")
        ours = self.run.uses.sessions.of(self.run.record.conversation)
        where = (str(project.path), name)
        if session := next((each for each in ours if (each.project, each.branch) == where), None):
            subject = await self._session(session.id, order)
        else:
            subject = await asyncio.to_thread(_at_tip, git, name, order)
        base = await asyncio.to_thread(
            trees.fork_point, git, main, subject.head, is_main=name == main
        )
        if not base:
            raise TurnError(f"{code(name)} has no history in common with {code(main)}.")
        against = code(f"origin/{main}" if name == main else main)
        label = f"{escape(project.name)}, branch {code(name)} against {against}"
        return replace(
            subject, kind=Kind.BRANCH, label=label, project=where[0], base=base, branch=name
        )

    async def _pull(self, order: Order) -> Subject:
        progress, number = self.run.segment.progress, order.number or 0
        if order.name:
            everything = self.run.uses.projects.open_to(Role.OWNER)
            if not (clones := await self.run.uses.origins.clones_of(order.name, everything)):
                raise TurnError(f"No project here is a clone of {code(order.name)}.")
            chosen = await self.run.uses.session_picker.project(progress, clones)
            self.run.segment.change(project=str(chosen.path))
        project, git, _ = await self._repository()
        origin = await self.run.uses.origins.of(project, progress)
        pull, remote = await origin.known_forge().pull(number), origin.remote()
        head = await asyncio.to_thread(remote.fetch, f"refs/pull/{number}/head")
        into = await asyncio.to_thread(remote.fetch, f"refs/heads/{pull.base_branch}")
        if not (base := await asyncio.to_thread(git.maybe, "merge-base", into, head)):
            raise TurnError(
                f"#{number} has no history in common with {code(pull.base_branch)} here. "
                "If this clone is shallow, run `git fetch --unshallow`."
            )
        return Subject(
            Kind.PULL,
            f"PR \\#{number} of {escape(project.name)}",
            order,
            project=str(project.path),
            tree=await asyncio.to_thread(git, "rev-parse", f"{head}^{{tree}}"),
            head=head,
            base=base,
            pull=number,
            description=f"{pull.title}\n\n{pull.description}"[:_LONGEST_DESCRIPTION],
            trusted=False,
        )

    async def _paths_or_question(self, order: Order) -> Subject:
        words = leading_words(order.rest)
        is_meant = bool(words and LIKE_A_PATH.fullmatch(words[0][0]))
        files, subject = [], Subject(Kind.QUESTION, "", order)
        if is_meant or self._has_clear_project():
            try:
                now = self._current()
                subject = await (self._session(now.id, order) if now else self._checkout(order))
                git = await self.run.workspace.git()
                files = [*await asyncio.to_thread(trees.entries, git, subject.tree)]
            except TurnError:  # A question can do without a project.
                if is_meant and all(LIKE_A_PATH.fullmatch(word) for word, _ in words):
                    raise
        paths, rest = await asyncio.to_thread(leading_paths, words, files)
        after = with_modifiers(order, rest)
        left = [word for word, _ in leading_words(after.rest)]
        if left and all(map(LIKE_A_PATH.fullmatch, left)) and "://" not in after.rest:
            raise TurnError(
                f"There is no file {code(shorten(left[0], 80))} to review. Paths start at the "
                "project's root, and files that git ignores are never shown."
            )
        # "tests are slow: why?" starts with the name of a folder, and is a question all the same.
        if not paths or (left and not is_meant):
            asked = self._words(order)
            return replace(subject, kind=Kind.QUESTION, label="your question", words=asked, base="")
        where = escape((await self.run.workspace.project()).name)
        label = f"{code(shorten(', '.join(paths), 80))} in "
        label += subject.label if subject.session_id else where
        subject = replace(subject, kind=Kind.PATHS, label=label, paths=tuple(paths), base="")
        return replace(subject, order=after, words=after.rest)

    def _current(self) -> SessionRecord | None:
        record = self.run.record
        session = self.run.uses.sessions.current(record.conversation)
        if not session or self.run.uses.workplaces.of(session).gave_up_its_worktree:
            return None
        return session if record.project in (None, session.project) else None

    def _has_clear_project(self) -> bool:
        """Whether the project is known without asking, which would hold up a question."""
        record, uses = self.run.record, self.run.uses
        if session := self._current():
            return bool(session.branch)
        bound = record.project or uses.conversations.get(record.conversation).project
        every = [uses.projects.at(bound)] if bound else uses.projects.open_to(Role.OWNER)
        fitting = named_in(record.request, every) or every
        return len(fitting) == 1 and fitting[0].is_repository

    async def _repository(self) -> tuple[Project, Git, str]:
        project, git = await self.run.workspace.project(), await self.run.workspace.git()
        if not (project.is_repository and (head := await asyncio.to_thread(git.commit_of, "HEAD"))):
            raise TurnError(
                f"{escape(project.name)} is not a git repository with a commit. "
                "Paste or attach the text after /review instead."
            )
        return project, git, head


def _at_tip(git: Git, name: str, order: Order) -> Subject:
    for prefix in ("heads", "remotes", "remotes/origin"):
        if git.maybe("show-ref", "--verify", ref := f"refs/{prefix}/{name}"):
            head, tree = git("rev-parse", ref, f"{ref}^{{tree}}").split()
            return Subject(Kind.BRANCH, "", order, tree=tree, head=head, trusted=prefix == "heads")
    raise TurnError(f"There is no branch {code(name)}. `/review branch` takes the current one.")


def _is_repeat(now: Subject, was: Subject) -> bool:
    def gist(each: Subject) -> tuple[object, ...]:
        order = each.order
        return each.tree, each.base, each.words, each.quoted, order.mode, order.focus

    return gist(now) == gist(was)
