"""Answers as models write them. None may be misread as approval."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from hydra_gateway.tools.agents.answer_tool import InvalidAnswer, parse, schema_of
from hydra_gateway.workflows.build.answers import Work
from hydra_gateway.workflows.draft.outputs import Review
from hydra_gateway.workflows.engine.verification import Judgement
from hydra_gateway.workflows.loop.plans import PressureTest
from hydra_gateway.workflows.review.prompts import Advice, Ruling

ACCEPT = '{"verdict": "accept"}'
REDO = '{"verdict": "redo", "problems": ["It breaks"]}'
PASS = '{"outcome": "pass", "summary": "Fine"}'


class Said(BaseModel):
    summary: str


@given(st.text(), st.sampled_from(["", "Here:\n", 'I saw {"summary": "no"} and {x}.\n```json\n']))
def test_the_last_object_is_the_answer_whatever_it_holds(words, before):
    assert parse(f"{before}{json.dumps({'summary': words})}\n```", Said).summary == words


@given(st.text('{}[]":, \\a1'))
def test_any_other_text_is_only_ever_unfit(text):
    with contextlib.suppress(InvalidAnswer):
        assert "summary" in text or not parse(text, Said)


def test_a_part_of_a_cut_off_answer_is_not_taken_for_the_whole():
    with pytest.raises(InvalidAnswer):
        parse('{"parts": [{"summary": "inner"}], "summary": "the wh', Said)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"At first sight this is {ACCEPT}, but no.\n{REDO[:-1]},}}", "It breaks"),
        (f"<think>{ACCEPT}</think>\n```json\n{REDO}\n```\nHope that helps {{}}.", "It breaks"),
        (f'{REDO}\nThe config is {{"debug": true}}.', "It breaks"),
        ('{"Verdict": "REDO", "problems": "It breaks", "note": null}', "It breaks"),
        ('{"verdict": "redo", "problems": "[\\"It breaks\\"]"}', "It breaks"),
        ("{'verdict': 'redo', 'problems': ['It breaks',]}", "It breaks"),
        ('{verdict: "redo", // why\n problems: ["It breaks"]}', "It breaks"),
        (f'{{"review": {REDO}}}', "It breaks"),
        (r'{"verdict": "redo", "problems": ["\d+ is greedy"]}', r"\d+ is greedy"),
        ('{"verdict": "redo", "problems": ["One\nTwo"]}', "One\nTwo"),
        ('{"verdict": "redo", "problems": ["It keeps <think> {"]}', "It keeps <think> {"),
        ('{"verdict": "redo", "problems": [{"file": "a.py", "what": "Bad"}]}', "a.py: Bad"),
    ],
)
def test_a_slip_of_form_costs_no_call(text, problem):
    review = parse(text, Review)
    assert (review.approves, review.problems) == (False, [problem])


@pytest.mark.parametrize(
    "text",
    [
        f"It holds.\n```json\n{ACCEPT}\n```\n",
        f"Or {REDO}?</think>{ACCEPT}",
        '{"verdict": "Accept", "problems": "None", "reasoning": "Sound",}',
    ],
)
def test_a_plain_approval_is_one(text):
    review = parse(text, Review)
    assert review.approves and not review.problems


@pytest.mark.parametrize(
    ("text", "output", "fault"),
    [
        (f"At first sight this is {ACCEPT}, but it breaks the cart.", Review, "in doubt"),
        (f"{REDO}\nOnce that is mended:\n{ACCEPT}", Review, "in doubt"),
        (f"{ACCEPT}\n\nWait, it breaks the cart.", Review, "in doubt"),
        (f"{ACCEPT}\n{REDO[:25]}", Review, "cut off"),
        ('{"verdict": "accept", "problems": ["It dele', Review, "cut off"),
        ('{"verdict": "redo", "verdict": "accept"}', Review, "twice"),
        ('{"verdict": "accept", "blockers": ["It breaks"]}', Review, "blockers: Not among"),
        ('{"verdict": "accept or redo"}', Review, "verdict: Input should be"),
        (f'<think>{PASS}</think>{{"outcome": "fix", "summary": "It', Judgement, "cut off"),
        (f"<think>Perhaps {PASS}", Judgement, "no complete JSON"),
        ("I object: it returns {} for a miss.", PressureTest, "no complete JSON"),
        ('{"concerns": ["It is slow"]}', PressureTest, "objections: Field required"),
        ('{"summary": "s", "issues": [{"title": "t"}]}', Advice, "findings: Field required"),
        ('{"summary": "s", "findings": [], "issues": ["t"]}', Advice, "issues: Not among"),
        ('{"summary": "s", "design_conflict": "None of it exists"}', Work, "valid boolean"),
    ],
)
def test_what_is_in_doubt_is_refused_for_the_right_reason(text, output, fault):
    with pytest.raises(InvalidAnswer, match=fault):
        parse(text, output)


@pytest.mark.parametrize("said", ["None - the plan worked.", "", "N/A", None, False, "false"])
def test_no_conflict_is_none_however_it_is_put(said):
    assert not parse(json.dumps({"summary": "x", "design_conflict": said}), Work).design_conflict


def test_objections_outlive_later_braces_and_a_nit_is_low():
    assert parse('{"objections": ["Slow"]}\nIt returns {}.', PressureTest).objections == ["Slow"]
    advice = parse('{"summary": "s", "findings": {"title": "t", "severity": "nit"}}', Advice)
    assert advice.findings[0].severity == "low"


def test_a_finding_keeps_what_it_says_under_other_names():
    given = {
        "title": "t",
        "severity": "high",
        "file": "a.py",
        "description": "d",
        "suggestion": "s",
    }
    (point,) = parse(json.dumps({"summary": "s", "findings": [given]}), Advice).findings
    assert (point.path, point.problem, point.fix) == ("a.py", "d", "s")


@pytest.mark.parametrize(
    ("said", "objections"),
    [
        ("- It is slow\n- It leaks", ["It is slow", "It leaks"]),
        (["No objections."], []),
        ("None found", []),
        (["No problems are handled"], ["No problems are handled"]),
        (["None", "It leaks"], ["None", "It leaks"]),
    ],
)
def test_a_list_as_models_write_one(said, objections):
    assert parse(json.dumps({"objections": said}), PressureTest).objections == objections


def test_a_schema_stands_by_itself_and_keeps_a_field_called_title():
    schema = schema_of(Ruling)
    assert "$" not in json.dumps(schema)
    assert schema["properties"]["actions"]["items"]["properties"]["title"]["type"] == "string"
