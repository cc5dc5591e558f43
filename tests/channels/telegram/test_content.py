"""Each kind of entity, rich block and message in the Bot API, as what Hydra takes from it."""

import pytest
from telegram import Update, User

from hydra_channels.telegram.inbound import Reader
from tests.rig.chats import BOT, Chats
from tests.rig.markup import utf16_len
from tests.support.recorder import Recorder

ADDRESS = "https://ci.example/run/7"
FILE = {"file_id": "f", "file_unique_id": "f", "width": 1, "height": 1, "duration": 1}


def heard(text="", chat=1001, **fields):
    recorder, update = Recorder(), Chats().say(chat, text, user_id=1001, **fields)
    Reader().read(Update.de_json({"update_id": 1, "message": update.body}), User(**BOT), recorder)
    return recorder.messages[0] if recorder.messages else None


def over(text, words, kind, **fields):
    offset = utf16_len(text[: text.index(words)])
    return {"type": kind, "offset": offset, "length": utf16_len(words), **fields}


@pytest.mark.parametrize(
    ("text", "words", "kind", "fields", "expected"),
    [
        ("😀 see this run", "this", "text_link", {"url": ADDRESS}, f"😀 see this ({ADDRESS}) run"),
        ("/code fix it", "it", "text_link", {"url": ADDRESS}, f"/code fix it ({ADDRESS})"),
        ("use npm pnpm", "npm", "strikethrough", {}, "use ~~npm~~ pnpm"),
        ("a  b  c", " b ", "spoiler", {}, "a || b || c"),
        ("run rm -r now", "rm -r", "code", {}, "run `rm -r` now"),
        ("fix: a = 1", "a = 1", "pre", {"language": "py"}, "fix: \n```py\na = 1\n```"),
        ("he\nsaid\nwhy?", "he\nsaid", "blockquote", {}, "> he\n> said\nwhy?"),
        ("log\nwhy?", "log", "expandable_blockquote", {}, "> log\nwhy?"),
        ("by noon", "noon", "date_time", {"unix_time": 43200}, "by noon (1970-01-01 12:00 UTC)"),
        ("open init.py", "init", "italic", {}, "open __init__.py"),
        ("so very good", "very", "italic", {}, "so very good"),
        ("so very good", "very", "a_new_kind", {}, "so very good"),
        ("/check npm test", "npm test", "code", {}, "/check npm test"),
        ("/link ABCD", "/link ABCD", "code", {}, "/link ABCD"),
    ],
)
def test_what_formatting_means_is_kept(text, words, kind, fields, expected):
    assert heard(text, entities=[over(text, words, kind, **fields)]).text == expected


def test_an_address_is_kept_in_a_caption_a_forward_a_reply_and_beside_a_mention():
    text = "@hydra_test_bot 😀 this"
    entities = [
        over(text, "@hydra_test_bot", "mention"),
        over(text, "this", "text_link", url=ADDRESS),
    ]
    origin = {"type": "hidden_user", "sender_user_name": "X", "date": 1}
    alert = Chats().say(1001, text, entities=entities).body
    button = {"inline_keyboard": [[{"text": "Open", "url": ADDRESS}]]}

    assert heard(text, -5, entities=entities).text == f"😀 this ({ADDRESS})"
    assert ADDRESS in heard(photo=[FILE], caption=text, caption_entities=entities).text
    assert ADDRESS in heard(text, entities=entities, forward_origin=origin).quoted
    assert ADDRESS in heard("why?", reply_to=alert).quoted
    assert ADDRESS in heard("Failed", forward_origin=origin, reply_markup=button).quoted
    assert heard("see", link_preview_options={"url": ADDRESS}).text == f"see\n{ADDRESS}"


def paragraph(text):
    return {"type": "paragraph", "text": text}


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (paragraph(["a ", {"type": "url", "text": "b", "url": ADDRESS}]), f"a b ({ADDRESS})"),
        (paragraph({"type": "bold", "text": {"type": "code", "text": "x"}}), "`x`"),
        (paragraph(["x", {"type": "superscript", "text": "2"}]), "x^(2)"),
        (paragraph({"type": "custom_emoji", "alternative_text": "👍"}), "👍"),
        (paragraph({"type": "mathematical_expression", "expression": "e^x"}), "$e^x$"),
        ({"type": "heading", "text": "Plan", "size": 2}, "## Plan"),
        ({"type": "pre", "text": "a = 1", "language": "py"}, "```py\na = 1\n```"),
        ({"type": "blockquote", "blocks": [paragraph("a")], "credit": "Ann"}, "> a\n> — Ann"),
        ({"type": "details", "summary": "Log", "blocks": [paragraph("a")]}, "Log\n\na"),
        (
            {"type": "table", "cells": [[{"text": "a"}, {"text": "b|c"}], [{}, {"text": "1"}]]},
            "| a | b\\|c |\n| --- | --- |\n|  | 1 |",
        ),
        (
            {
                "type": "list",
                "items": [
                    {"label": "1.", "blocks": [paragraph("a")]},
                    {"label": "•", "blocks": [paragraph("b")], "has_checkbox": True},
                ],
            },
            "1. a\n- [ ] b",
        ),
        ({"type": "buttons", "buttons": [{"text": "Go", "url": ADDRESS}]}, f"Go ({ADDRESS})"),
        ({"type": "map", "location": {"latitude": 1, "longitude": 2}}, "Location: 1, 2"),
        ({"type": "a_new_kind", "text": "words"}, "words"),
        ({"type": "a_new_kind"}, "[A part that cannot be read: a_new_kind]"),
    ],
)
def test_a_rich_message_is_read_as_text(block, expected):
    message = heard(rich_message={"blocks": [block]})

    assert (message.text, message.attachments) == (expected, ())


def test_a_rich_message_can_mention_the_bot_and_hold_pictures():
    mention = {"type": "mention", "text": "@hydra_test_bot", "username": "hydra_test_bot"}
    photo = {"type": "photo", "photo": [FILE], "caption": {"text": "the bug"}}
    blocks = [paragraph([mention, " fix"]), {"type": "collage", "blocks": [photo]}]

    message = heard(chat=-5, rich_message={"blocks": blocks})

    assert (message.text, message.attachments[0].media_type) == ("fix\n\nthe bug", "image/jpeg")
    assert heard(chat=-5, rich_message={"blocks": blocks[1:]}) is None


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"location": {"latitude": 1.5, "longitude": 2.5}}, "Location: 1.5, 2.5"),
        ({"contact": {"first_name": "Ann", "phone_number": "+1"}}, "Contact: Ann, +1"),
        (
            {"checklist": {"title": "Do", "tasks": [{"id": 1, "text": "tests"}]}},
            "Checklist: Do\n- [ ] tests",
        ),
    ],
)
def test_a_message_that_is_data_is_read_as_text(fields, expected):
    assert (heard(**fields).text, heard(**fields).attachments) == (expected, ())


@pytest.mark.parametrize(
    "fields",
    [
        {"message_auto_delete_timer_changed": {"message_auto_delete_time": 60}},
        {"write_access_allowed": {}},
        {"community_chat_joined": {}},
        {"new_chat_title": "New"},
    ],
)
def test_a_notice_is_not_a_message(fields):
    assert heard(**fields) is None


POLL = {
    "id": "1",
    "question": "Which?",
    "options": [
        {"persistent_id": "a", "text": "A", "voter_count": 0, "media": {"link": {"url": ADDRESS}}},
        {"persistent_id": "b", "text": "B", "voter_count": 0, "media": {"photo": [FILE]}},
    ],
    "description": "By Friday",
    "type": "regular",
    "total_voter_count": 0,
    **dict.fromkeys(("is_closed", "is_anonymous", "allows_multiple_answers"), False),
    **dict.fromkeys(("allows_revoting", "members_only"), False),
}


def test_a_poll_keeps_its_description_and_what_its_answers_have():
    expected = f"Poll: Which?\n- A ({ADDRESS})\n- B (not passed on: photo)\nBy Friday"
    assert heard(poll=POLL).text == expected


def test_a_reply_to_one_line_says_which():
    tasks = [{"id": 1, "text": "A"}, {"id": 2, "text": "B"}]
    poll = Chats().say(1001, "", poll=POLL).body
    checklist = Chats().say(1001, "", checklist={"title": "Do", "tasks": tasks}).body
    story = {"id": 1, "chat": poll["chat"]}

    to_option = heard("this", reply_to=poll, reply_to_poll_option_id="b")
    to_task = heard("this", reply_to=checklist, reply_to_checklist_task_id=2)

    assert all(each.quoted.endswith("\n[The reply is to: B]") for each in (to_option, to_task))
    assert heard("this", reply_to_story=story).quoted == "[Not passed on: story]"


def test_a_picture_with_no_caption_keeps_its_buttons_addresses():
    buttons = {"inline_keyboard": [[{"text": "Open", "url": ADDRESS}]]}
    assert heard(photo=[FILE], reply_markup=buttons).text == f"Open ({ADDRESS})"
