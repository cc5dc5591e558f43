"""/preview: how a project's web app starts, and pictures of it."""

import asyncio

from hydra_channels.escapes import block, code, escape
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.processes import Children
from hydra_gateway.base.settings import Settings
from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.commands.projects import bound_project, set_command
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.preview.browser import find_browser, has_playwright
from hydra_gateway.features.coding.preview.previews import Previews, is_page
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.tools import extras
from hydra_gateway.tools.workspace.projects import Project, Projects
from hydra_gateway.tools.workspace.web_apps import suggested_preview


def _sets_it(words: list[str]) -> bool:
    return len(words) > 1 or any(not is_page(word) and word != "now" for word in words)


@command(
    "preview",
    "[<command>|off|/<page>]",
    summary="Send pictures of the project's web app, or set how it starts",
    role=Role.MEMBER,
    reads_files=True,
    for_owners=_sets_it,
    as_task=AsTask.BARE,
)
async def preview(
    request: Request,
    progress: Progress,
    projects: Projects,
    conversations: Conversations,
    sessions: Sessions,
    workplaces: Workplaces,
    previews: Previews,
    settings: Settings,
    children: Children,
) -> Reply | str:
    """The command serves the app on `$PORT`, in the sandbox. Before and after pictures then follow
    each turn that changes how it looks. By itself it suggests a command, or takes pictures now."""
    typed, chosen = request.text.strip(), request.chosen_session
    session = sessions.get(chosen) if chosen else sessions.current(request.conversation)
    place = session and workplaces.of(session)
    if not place or not place.project.is_open_to(request.role):
        place, project = None, bound_project(request, projects, conversations)
    else:
        project = place.project
    said = ""
    if _sets_it(typed.lower().split()):
        said = set_command(project, "preview", typed, projects)
        if not (project := projects.at(str(project.path))).preview:
            return said
        if "PORT" not in project.preview:
            said += "\nIt does not name `$PORT`, so it has to read that variable itself."
    elif not project.preview:
        return await asyncio.to_thread(_suggestion, project, request.role)

    if request.role is Role.OWNER and not has_playwright() and extras.can_install(settings):
        progress.status("Installing Playwright…")
        await extras.install(settings, children, "preview")
    if said or not place:
        said = said or set_command(project, "preview", "", projects)
        try:
            await asyncio.to_thread(find_browser, settings)
        except TurnError as error:
            return f"{said}\n{error}"
        buttons = (Button("Take pictures", "/preview"),) if place else ()
        return Reply(f"{said}\nPictures will follow each turn that changes how it looks.", buttons)

    place = workplaces.of_command(progress, place.session.id)
    if is_page(typed) and request.role < Role.OWNER and place.session.trusted:
        # Its app has the project's secrets, and a development server may serve any file.
        return "This is an owner's session, so only an owner can choose the page."
    progress.status("Taking pictures…")
    *first, last = await previews.now(place, typed if is_page(typed) else None, request.role)
    for reply in first:
        progress.tell(reply)
    return last


def _suggestion(project: Project, role: Role) -> Reply | str:
    text = f"{escape(project.name)} has no preview command."
    if role is Role.OWNER and (guess := suggested_preview(project.path)):
        button = Button("Preview with that", f"/preview {guess}")
        return Reply(f"{text} Its files suggest:\n{block(guess, 'sh')}", (button,))
    example = code("/preview npm run dev -- --port $PORT")
    return f"{text} An owner sets one that serves the app on `$PORT`, such as {example}"
