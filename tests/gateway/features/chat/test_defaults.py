"""Defaults, stop reasons and prices, against the lists in the services' own SDKs."""

import ast
from importlib.util import find_spec
from pathlib import Path

from hydra_gateway.base.settings import Settings
from hydra_gateway.features.chat.claude import cost_of
from hydra_gateway.features.chat.stop_reasons import note_on_ending
from hydra_gateway.tools.files.voice import DEFAULT_MODEL


def source(package, file):
    """Read, not imported, which would take seconds."""
    return (Path(find_spec(package).origin).parent / file).read_text()


def literals(package, file):
    nodes = ast.walk(ast.parse(source(package, file)))
    lists = (
        n.slice for n in nodes if isinstance(n, ast.Subscript) and ast.unparse(n.value) == "Literal"
    )
    return [[each.value for each in names.elts] for names in lists if isinstance(names, ast.Tuple)]


def test_no_default_is_unknown_or_deprecated():
    assert Settings.claude_model in literals("anthropic", "types/model.py")[0]
    assert f'"{Settings.claude_model}' not in source("anthropic", "_data/deprecated_models.py")

    assert DEFAULT_MODEL in literals("openai", "types/audio_model.py")[0]
    deprecated = source("openai", "types/audio_model.py").partition("Deprecated values")[2]
    assert '"whisper-1"' in deprecated, "the SDK lists deprecations some other way now"
    assert f'"{DEFAULT_MODEL}"' not in deprecated

    assert Settings.copilot_model == "auto", "any other can be retired, and is not on every plan"


def test_every_current_claude_model_has_a_price():
    (models,) = literals("anthropic", "types/model.py")
    on_sale = (each for each in models if "mythos" not in each)  # The table lacks some of those.
    assert [each for each in on_sale if not cost_of(each, {"output_tokens": 1000})] == []


def test_only_an_answer_that_is_whole_passes_without_a_note():
    (claude,) = literals("anthropic", "types/stop_reason.py")
    lists = literals("openai", "types/chat/chat_completion_chunk.py")
    (openai,) = (each for each in lists if "stop" in each)
    whole = {each for each in (*claude, *openai) if not note_on_ending(each)}
    assert whole == {"end_turn", "stop_sequence", "tool_use", "stop", "tool_calls", "function_call"}
