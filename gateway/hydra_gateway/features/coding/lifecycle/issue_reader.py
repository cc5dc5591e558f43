"""Reading an issue for an agent, and judging how far its writers can be trusted."""

import asyncio
from dataclasses import replace

from hydra_channels.escapes import code
from hydra_channels.frozen import frozen
from hydra_gateway.base.text import counted
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.tools.files.attachments import Attachments
from hydra_gateway.tools.files.kinds import image_type
from hydra_gateway.tools.forges.protocol import Forge, ForgeError, Issue
from hydra_gateway.tools.forges.quotes import comment_list, quoted

_LONGEST_TEXT, _MOST_PICTURES = 30_000, 6


@frozen
class ReadIssue:
    heading: str
    """The start of `text`, which tells it from any other issue's."""
    text: str
    outsider: str
    """One of its writers who is not the token's own account, or empty if there is none."""

    @property
    def warning(self) -> str:
        return (
            f"That issue has text written by {code(self.outsider)}, "
            "so this session is untrusted: it has no `.env`, and none of your grants."
        )


@frozen
class IssueReader:
    attachments: Attachments

    async def read(self, forge: Forge, issue: Issue, progress: Progress) -> ReadIssue:
        """Its pictures are kept for the turn."""
        people = [each for each in issue.comments if not each.by_bot]
        outsider = await _outsider(forge, [issue.author, *(each.author for each in people)])
        # A bot may repeat anyone's words, and one greeting must not cost the session its trust.
        comments = issue.comments if outsider else people
        state = "" if issue.open else " It is closed."
        sections = [
            f"Title: {issue.title}\nOpened by {issue.author}.{state}\n{issue.text[:_LONGEST_TEXT]}"
        ]
        if comments:
            sections.append(f"Comments:\n{comment_list(comments)}")
        left_out = {
            picture for each in issue.comments if each not in comments for picture in each.pictures
        }
        pictures = [each for each in issue.pictures if each not in left_out]
        if kept := await self._keep_pictures(forge, issue.number, pictures, progress):
            sections.append(f"Its pictures are attached: {', '.join(kept)}")
        heading = f"Issue #{issue.number} of {forge.repository}:"
        return ReadIssue(heading, f"{heading}\n{quoted('issue', forge, sections)}", outsider)

    async def _keep_pictures(
        self, forge: Forge, number: int, addresses: list[str], progress: Progress
    ) -> list[str]:
        async def keep(place: int, address: str) -> str:
            try:
                data = await forge.picture(address)
                if kind := image_type(data):
                    name = f"issue-{number}-{place}.{kind.partition('/')[2]}"
                    await self.attachments.keep_picture(progress.turn, name, data)
                    return name
            except (ForgeError, OSError):
                pass
            return ""

        wanted = enumerate(addresses[:_MOST_PICTURES], 1)
        kept = list(filter(None, await asyncio.gather(*(keep(*each) for each in wanted))))
        progress.note(details=replace(progress.turn.details, pictures=tuple(kept)))
        if missing := len(addresses) - len(kept):
            progress.tell(f"The agent was not given {counted(missing, 'picture')} from #{number}.")
        return kept


async def _outsider(forge: Forge, writers: list[str]) -> str:
    own = "" if forge.missing_token else await forge.login()
    return next((each for each in writers if each != own), "")
