"""No pattern takes time that grows with the square of a text, since each runs on the event loop.

The patterns are found in the source, and each is fed long runs of its own characters.
"""

import ast
import importlib
import re
import signal
from contextlib import suppress
from pathlib import Path
from re import _parser

import pytest

ROOT = Path(__file__).parent.parent
LENGTH = 40_000
# Processor time, which load does not stretch. One pass takes a few milliseconds.
MOST_SECONDS = 0.25
ANCHORED = {"match", "fullmatch"}
METHODS = ANCHORED | {"search", "sub", "subn", "split", "findall", "finditer"}
CLASSES = {"CATEGORY_DIGIT": "1", "CATEGORY_SPACE": " ", "CATEGORY_NOT_WORD": "-"}


def patterns():
    """Each pattern, with where it is and a method that is called on it."""
    sources = {file: file.read_text() for file in sorted(ROOT.glob("*/hydra_*/**/*.py"))}
    everything = "".join(sources.values())
    for file, source in sources.items():
        name = ".".join(file.relative_to(ROOT).with_suffix("").parts[1:])
        nodes = list(ast.walk(ast.parse(source))) if "\\" in source or "re." in source else []
        for node in nodes:  # Pieces that are compiled elsewhere, such as those of a grammar.
            if isinstance(node, ast.Constant) and re.search(r"\\[sdw][*+]", str(node.value)):
                with suppress(re.error):
                    yield f"{name}:{node.lineno}", re.compile(node.value), "match"
        if not re.search(r"^import re$", source, re.MULTILINE):
            continue
        names = vars(importlib.import_module(name.removesuffix(".__init__")))
        for variable, value in names.items():
            for pattern in within(value):
                users = source if variable.startswith("_") else everything
                used = set(re.findall(rf"{variable}\.(\w+)", users)) & METHODS
                for method in used if used and used <= ANCHORED else ["sub"]:
                    yield f"{name}.{variable}", pattern, method
        for node in nodes:
            match node:
                case ast.Call(ast.Attribute(ast.Name("re"), method), [text, *_]) if (
                    method in METHODS
                ):
                    with suppress(NameError):  # It is built from a local value.
                        pattern = re.compile(eval(ast.unparse(text), names))
                        how = method if method in ANCHORED else "sub"
                        yield f"{name}:{node.lineno}", pattern, how


def within(value):
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, dict | tuple | list):
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from within(each)


def explore(nodes, before, found):
    """A text that the nodes match. For each repeat, note the text before it and what it repeats."""
    text = ""
    for operation, value in nodes:
        match operation.name:
            case "LITERAL":
                text += chr(value)
            case "IN":
                text += members(value)[0]
            case "ANY" | "NOT_LITERAL":
                text += "a"
            case "SUBPATTERN" | "ASSERT" | "ASSERT_NOT" | "ATOMIC_GROUP":
                is_group = operation.name in ("SUBPATTERN", "ATOMIC_GROUP")
                inner = value if operation.name == "ATOMIC_GROUP" else value[-1]
                text += explore(inner, before + text, found) * is_group
            case "BRANCH":
                text += [explore(each, before + text, found) for each in value[1]][0]  # noqa: RUF015
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, inner = value
                unit = explore(inner, before + text, found)
                if most > 100:
                    others = members(inner[0][1]) if inner[0][0].name == "IN" else []
                    found += ((before + text, each) for each in {unit, *others[:6]} if each)
                text += unit * least
    return text


def members(items):
    if items[0][0].name == "NEGATE":
        return ["a"]
    return [
        CLASSES.get(value.name, "a")
        if operation.name == "CATEGORY"
        else chr(value[0] if operation.name == "RANGE" else value)
        for operation, value in items
    ]


def hard_texts(pattern):
    found = []
    explore(_parser.parse(pattern.pattern, pattern.flags), "", found)
    for before, unit in sorted(set(found)):
        for each in {unit, before + unit, *" \n-"}:
            yield before + each * (LENGTH // len(each)) + "é\0\n?é"


def is_slow(pattern, method, text):
    subject = text.encode() if isinstance(pattern.pattern, bytes) else text
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    try:
        pattern.sub(subject[:0], subject) if method == "sub" else getattr(pattern, method)(subject)
    except TimeoutError:
        return True
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return False


@pytest.fixture(autouse=True)
def interrupting():
    def interrupt(*arguments):
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, interrupt)
    yield
    signal.signal(signal.SIGVTALRM, before)


def test_a_slow_pattern_is_caught():
    pattern = re.compile(r"\W*(ok)?\W*")
    assert any(is_slow(pattern, "fullmatch", text) for text in hard_texts(pattern))


@pytest.mark.slow
@pytest.mark.usefixtures("mac")  # Or the modules for macOS could not be imported.
def test_no_pattern_is_slow_on_a_long_text():
    every, slow = {(pattern, method): where for where, pattern, method in patterns()}, []
    for (pattern, method), where in every.items():
        texts = dict.fromkeys(hard_texts(pattern))
        if text := next((each for each in texts if is_slow(pattern, method, each)), None):
            slow.append(f"{where}: {method} {pattern.pattern[:200]!r} on {text[:30]!r}")
    assert len(every) > 100
    assert not slow, "\n".join(slow)
