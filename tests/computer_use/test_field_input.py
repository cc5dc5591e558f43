"""Input to an app that is at times too busy to be read."""

from itertools import chain, repeat
from unittest.mock import AsyncMock

import pytest

from hydra_computer_use import actions
from hydra_computer_use.desktop import DesktopError
from hydra_computer_use.field_input import FieldInput
from hydra_computer_use.screen import Element, Rect, Role, Tree

BOX = Rect(0, 0, 100, 20)
UNREAD = Tree("writer", "lease", BOX)


def showing(name, role=Role.TEXT):
    element = Element(role, name, BOX, focused=True, handle=1)
    return Tree("writer", "lease", BOX, elements=(element,))


class Writer:
    def __init__(self, *readings):
        self._readings = chain(readings, repeat(readings[-1]))

    async def read(self):
        return next(self._readings)

    async def is_locked(self):
        return False

    async def type(self, text):
        pass


@pytest.mark.parametrize(
    ("readings", "result"),
    [
        ((showing(""), UNREAD, showing("the map")), 'It now holds "the map".'),
        ((UNREAD, showing("the map")), 'It now holds "the map".'),
        ((showing(""), UNREAD), "I could not read it back."),
    ],
    ids=["after typing", "before typing", "for good"],
)
async def test_a_missed_reading_does_not_hide_a_correction(readings, result):
    typing = FieldInput(Writer(*readings), "writer")

    typed = await typing.type(actions.Type("teh map"), showing("").focus, None)

    assert typed == (result, True)


async def test_a_missed_reading_does_not_hide_that_a_field_took_nothing():
    form = showing("Name", Role.FIELD)
    typing = FieldInput(Writer(form, UNREAD, form), "writer")

    with pytest.raises(DesktopError, match="did not take it"):
        await typing.type(actions.Type("Ada"), form.focus, None)


async def test_a_missed_reading_does_not_hide_that_a_switch_stayed_off():
    form = showing("News", Role.CHECKBOX)

    with pytest.raises(DesktopError, match="still off"):
        await FieldInput(Writer(UNREAD, form), "writer").toggle(form.focus, AsyncMock())
