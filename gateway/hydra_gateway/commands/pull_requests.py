"""/pr: pushing a session's work, and everything that its pull request needs afterwards."""

import re
from dataclasses import replace

from hydra_channels.escapes import escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import parsers
from hydra_gateway.commands.declaration import Answer, Request, command
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.pull_requests.follow_ups import FollowUps, open_pull
from hydra_gateway.features.coding.pull_requests.mender import DOLLARS, MOST_TRIES, TRIES, Mender
from hydra_gateway.features.coding.pull_requests.publisher import Publisher
from hydra_gateway.features.coding.pull_requests.watcher import PullWatcher
from hydra_gateway.features.coding.pull_requests.watches import PullWatches, Watch
from hydra_gateway.features.coding.sessions.workplaces import Workplaces

_FOR_OWNERS = ("reply", "ready", "merge", "mend", "keep")  # The last is `mend`, on a button.
_ACTIONS = ("status", "fix", "address", *_FOR_OWNERS)
_NOT_A_NUMBER = "To work on a pull request, write `PR #12` in a message."


@command(
    "pr",
    "[status|fix|mend|address|reply|ready|merge]",
    summary="Push the work, and manage its pull request",
    role=Role.MEMBER,
    aliases=("push",),
    everyday=True,
    for_owners=lambda words: any(
        each in _FOR_OWNERS for each in re.findall(r"\w+", " ".join(words))
    ),
)
async def pr(
    request: Request,
    progress: Progress,
    workplaces: Workplaces,
    publisher: Publisher,
    watcher: PullWatcher,
    follow_ups: FollowUps,
) -> Answer:
    """By itself it shows a new pull request and then opens it, or pushes to the session's existing
    one. It never forces a push. `fix` gives the agent the failed checks' logs, `address` gives it
    the review comments, and `reply` sends its replies. `mend 3 $5` fixes and pushes without asking,
    within those tries and dollars, until `mend off`. `ready` ends a draft. A member's push needs an
    owner's approval."""
    action, rest = request.leading(_ACTIONS)
    if not action:
        if len(request.text.split()) not in (0, 2):  # Two numbers are a button's.
            return f"Send /pr by itself. {_NOT_A_NUMBER}"
        async with workplaces.between_turns(progress, *(numbers := request.numbers(2))) as place:
            return await publisher.publish(place, progress, *numbers[1:])
    request, watches = replace(request, text=rest), watcher.watches
    if action != "mend" and len(rest.split()) == 1:  # A person's number is the pull request's.
        numbers = [_watch_of_pull(request, watches)]
    else:
        numbers = [] if action == "mend" else request.numbers(2)
    watch = await _watch(request, progress, workplaces, publisher, *numbers[:1])
    shown = numbers[1] if len(numbers) > 1 else None
    match action:
        case "status":
            return await watcher.status(watch)
        case "fix":
            return await follow_ups.fix(watch, progress)
        case "address":
            return await follow_ups.address(watch, progress)
        case "reply":
            return await _reply(watch, shown, progress, workplaces, publisher, watcher)
        case "ready":
            if (await open_pull(watch)).draft:
                await watch.forge.mark_ready(watch.number)
                watches.hurry(watch)
            return f"#{watch.number} is ready for review."
        case "merge":
            return await watcher.merged_sessions.merge(watch, progress, shown)
    await open_pull(watch)
    watch = watches.reopen(watch)  # Release 0.2.0 stopped watching once CI had finished.
    return _mend(request if action == "mend" else replace(request, text=""), watch, watcher.mender)


async def _watch(
    request: Request,
    progress: Progress,
    workplaces: Workplaces,
    publisher: Publisher,
    number: int | None = None,
) -> Watch:
    """The one that a button names, or that of the session at hand."""
    watches, turn = publisher.watches, progress.turn
    if number is None:
        chosen = turn.details.session or request.chosen_session
        place = workplaces.current(request.conversation, request.role, chosen)
        progress.note(details=replace(turn.details, session=place.session.id))
        if not (pull := place.session.pull) or not (pushed := place.session.pushed):
            raise TurnError("This session has no pull request yet. /pr opens one.")
        if not (watch := watches.of(place.session)):
            forge = (await publisher.origins.of(place.project, progress)).known_forge()
            watch = watches.add(turn.address, forge, pull, pushed, place.session.id)
    elif not (watch := watches.get(number)) or not _is_here(watch, request):
        raise TurnError("That pull request belongs to another conversation.")
    if watch.session:
        if not workplaces.of(watch.session).project.is_open_to(request.role):
            raise TurnError("That project is closed to members.")
        progress.label(escape(watch.session.name))
    elif request.role < Role.OWNER:
        raise TurnError(f"That session is gone. {_NOT_A_NUMBER}")
    return watch


def _watch_of_pull(request: Request, watches: PullWatches) -> int:
    (number,) = request.numbers(1)
    found = [w for w in watches.all_open() if w.number == number and _is_here(w, request)]
    if len(found) != 1:
        raise TurnError(
            f"I am watching {'several pull requests' if found else 'no pull request'} with that "
            "number here. Send it with no number, as a reply to a message of its session."
        )
    return found[0].id


def _is_here(watch: Watch, request: Request) -> bool:
    is_its_sessions = bool(watch.session and watch.session.conversation == request.conversation)
    return is_its_sessions or watch.address in (request.address, request.conversation)


async def _reply(
    watch: Watch,
    shown: int | None,
    progress: Progress,
    workplaces: Workplaces,
    publisher: Publisher,
    watcher: PullWatcher,
) -> Answer:
    if not watch.seen.replies or not watch.session:
        return "No reply is waiting to be sent."
    if shown != watch.seen.replies_card:
        return watcher.replies.card(watch)
    await open_pull(watch)
    # A reply that says "fixed" must not arrive before the fix.
    async with workplaces.between_turns(progress, watch.session.id) as place:
        pushed = await publisher.push_if_needed(place, progress)
        sent = await watcher.replies.send(watcher.watches.reloaded(watch.id))
    return f"{sent}\n{pushed or ''}".strip()


def _mend(request: Request, watch: Watch, mender: Mender) -> str:
    words = [w for w in re.split(r",?\s+", request.text.lower()) if w not in ("", "try", "tries")]
    if words == ["off"]:
        mender.watches.change(watch, mending=None)
        return f"I will no longer push to #{watch.number} without asking."
    if words and "$" in words[0] and len(words) == 1:
        words.insert(0, str(TRIES))
    try:
        tries = parsers.count(words[0]) if words else TRIES
        dollars = parsers.dollars(" ".join(words[1:])) if words[1:] else DOLLARS
    except ValueError:
        tries = dollars = 0
    if not 0 < tries <= MOST_TRIES or not dollars:
        raise TurnError(
            f"Give a number of tries, at most {MOST_TRIES}, and a budget, like this: "
            "`/pr mend 3 $5`"
        )
    return mender.start(watch, request.sender, tries, dollars)
