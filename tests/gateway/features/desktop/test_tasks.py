"""From a chat message, the real loop drives real GTK programs."""

import io

import pytest
from PIL import Image

from tests.support.desktop.scripted import follow, with_pictures
from tests.support.desktop.tasks import TASKS, carry_out
from tests.support.desktop.x11 import give_desktop


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
async def test_a_task_is_done_and_the_program_says_so(unstarted, model, x11, task):
    bot = await give_desktop(unstarted, x11).start()
    await x11.show(task.program)
    follow(model, task.plan)

    ending = await carry_out(bot.owner, task)

    assert ending.startswith(f"Done. It took {task.vision_calls} vision call"), ending
    assert x11.output == task.output
    assert len(with_pictures(model)) == task.vision_calls
    [screenshot] = bot.owner.files().values()
    assert Image.open(io.BytesIO(screenshot)).size == (1280, 768)
    assert not any("hunter2" in request.text or "●" in request.text for request in model.requests)
