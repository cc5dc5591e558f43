"""From the chair's ruling to numbered findings. Code counts the votes and checks the citations."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from hydra_channels.frozen import frozen
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.workflows.review import trees
from hydra_gateway.workflows.review.council import Council
from hydra_gateway.workflows.review.findings import (
    Finding,
    Judgement,
    ReviewResult,
    Revisited,
    Severity,
    Status,
    Subject,
    Tension,
)
from hydra_gateway.workflows.review.material import Material
from hydra_gateway.workflows.review.prompts import Advice, Examination, Point, Ruling, labelled

_IN_A_COPY = re.compile(r"^.*/run/copies/[^/]+/")
_WITH_A_LINE = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:[-:]L?\d+)?")


class Citations:
    """Checks the file and line that a finding cites. Blocks."""

    def __init__(self, git: Git | None, subject: Subject, material: Material) -> None:
        self._git = git
        self._files = trees.entries(git, subject.base) if git and subject.base else {}
        self._files |= trees.entries(git, subject.tree) if git else {}  # Deleted ones count too.
        self._attached = {
            name.removeprefix("attached "): text
            for name, text in material.texts.items()
            if name.startswith("attached ")
        }

    def checked(self, finding: Finding) -> Finding:
        if not (path := _IN_A_COPY.sub("", finding.path.strip(" `"))):
            return replace(finding, path="", line=0)
        line = finding.line
        if path not in self._files and (found := _WITH_A_LINE.fullmatch(path)):
            path, line = found[1], line or int(found[2])
        path = posixpath.normpath(path)
        if path not in self._files and path[:2] in ("a/", "b/") and path[2:] in self._files:
            path = path[2:]
        return replace(finding, path=path, line=line, miscited=self._fault(path, line))

    def _fault(self, path: str, line: int) -> str:
        if self._git and path in self._files:
            text = trees.read(self._git, self._files[path]) if line else ""
        elif path in self._attached:
            text = self._attached[path]
        else:
            is_folder = not line and any(file.startswith(f"{path}/") for file in self._files)
            return "" if is_folder else "no such file"
        return "no such line" if line > text.removesuffix("\n").count("\n") + 1 else ""


@frozen
class Tally:
    council: Council
    advice: Mapping[str, Advice]
    examined: Mapping[str, Examination]
    ruling: Ruling
    models: dict[str, str]
    """Who really answered for each member, which a breaker may have changed."""
    absent: dict[str, str]
    earlier: Sequence[Finding]
    trials: Mapping[int, str] | None
    """None if nothing could be run."""

    def outcome(self, git: Git | None, subject: Subject, material: Material) -> ReviewResult:
        """The review's result, with its citations checked. Blocks."""
        ruling, citations = self.ruling, Citations(git, subject, material)
        ranked = sorted(
            map(citations.checked, self._findings()),
            key=lambda each: (bool(each.miscited), list(Severity).index(each.severity)),
        )
        findings = tuple(replace(each, number=at) for at, each in enumerate(ranked, 1))
        is_grave = any(each.severity is Severity.HIGH and not each.miscited for each in findings)
        is_overruled = is_grave and ruling.verdict is Judgement.APPROVE
        overruled = "The chair approved, but a finding of high severity stands. "
        return ReviewResult(
            subject,
            self.council.mode,
            Judgement.FIX_FIRST if is_overruled else ruling.verdict,
            (overruled if is_overruled else "") + ruling.summary,
            findings,
            tuple(self._tensions()),
            tuple((self._points[key][1].title, why) for key, why in self._dismissed.items()),
            tuple(self._revisited.values()),
            tuple(self.advice),
            self.models,
            self.absent,
            material.masked_in_files,
            self.trials is not None,
        )

    @cached_property
    def _points(self) -> dict[str, tuple[str, Point]]:
        return labelled({**self.advice, **self.examined})

    @cached_property
    def _used(self) -> set[str]:
        return {key for action in self.ruling.actions for key in self._known(action.sources)}

    @cached_property
    def _dismissed(self) -> dict[str, str]:
        pairs = (
            (k, each.reason) for each in self.ruling.dismissed for k in self._known([each.source])
        )
        return {key: reason for key, reason in pairs if key not in self._used}

    @cached_property
    def _revisited(self) -> dict[int, Revisited]:
        said = {each.number: (each.status, each.evidence) for each in self.ruling.earlier}
        for action in self.ruling.actions:
            said[action.earlier] = Status.REMAINING, action.problem
        unsaid = Status.UNSURE, "The chair did not say."
        return {
            each.number: Revisited(each.number, each.title, *said.get(each.number, unsaid))
            for each in self.earlier
        }

    def _findings(self) -> Iterator[Finding]:
        """The findings. What the chair neither used nor dismissed is kept too, and marked."""
        for action in self.ruling.actions:
            names = tuple(dict.fromkeys(self._points[k][0] for k in self._known(action.sources)))
            across = len(self._vendors(name for name in names if name in self.advice)) > 1
            earlier = action.earlier if action.earlier in self._revisited else None
            merged = (self._points[key][1] for key in self._known(action.sources))
            yield replace(
                self._of(action, *merged), raised_by=names, across_vendors=across, earlier=earlier
            )
        for key, (name, point) in self._points.items():
            if key not in self._used and key not in self._dismissed:
                yield replace(
                    self._of(point), raised_by=(name,), remark="the chair did not rule on it"
                )
        raised_again = {action.earlier for action in self.ruling.actions}
        for old in self.earlier:
            status = self._revisited[old.number].status
            if status is not Status.FIXED and old.number not in raised_again:
                remark = "not known to be fixed" if status is Status.UNSURE else "still there"
                carried = replace(
                    old, raised_by=(), across_vendors=False, remark=remark, evidence=""
                )
                yield replace(carried, earlier=old.number)

    def _tensions(self) -> Iterator[Tension]:
        for each in self.ruling.tensions:
            one, other = self._members(each.one_side), self._members(each.other_side)
            ours, theirs = self._vendors(one), self._vendors(other)
            yield Tension(each.text, (one, other), bool(ours and theirs and not ours & theirs))

    def _of(self, point: Point, *merged: Point) -> Finding:
        said = (point.title, point.problem, point.fix, point.severity, point.effort)
        ran = ((self.trials or {}).get(each.trial) for each in (point, *merged))
        return Finding(*said, point.path, point.line, evidence=next(filter(None, ran), ""))

    def _known(self, ids: Iterable[str]) -> list[str]:
        return [key for key in _bare(ids) if key in self._points]

    def _members(self, names: Iterable[str]) -> tuple[str, ...]:
        bare = (re.sub(r"-\d+$", "", name) for name in _bare(names))
        return tuple(dict.fromkeys(name for name in bare if name in self.models))

    def _vendors(self, names: Iterable[str]) -> set[bool]:
        return {self.models[name] == self.council.second for name in names}


def _bare(names: Iterable[str]) -> list[str]:
    each = re.split(r"[,;]| and ", ",".join(names).lower())
    return [re.sub(r"[\s_#]+", "-", name.strip(" `[]")).removeprefix("review-") for name in each]
