"""Reading texts out of the clones and manuals that `public_text.py` chooses from."""

import csv
import html
import io
import json
import re
import subprocess
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import yaml

_ORDERS = (
    "add|adjust|change|choose|click|close|connect|copy|create|delete|disable|display|drag|empty"
    "|enable|enter|hide|insert|lock|make|move|open|press|remove|rename|save|search|select|set|show"
    "|sort|start|switch|toggle|turn|type"
)
IS_AN_ORDER = re.compile(rf"(?:{_ORDERS}) \S+ \S+", re.IGNORECASE)
_NOT_A_REQUEST = re.compile(
    r"merge|revert|bump|release|version|translat|crowdin|^update \S+$|\d+\.\d+\.\d+", re.IGNORECASE
)
_COMMIT_MARKS = re.compile(r"^\W*[\w./-]+(?:\(.*?\))?!?\s?[:：]\s*|^\[.*?\]\s*|\(?#\d+\)?")
_A_REPLY = re.compile(
    r"(?:sure|yes|no|as an|i am|i'm|i apol|the|there|here|it|you're|thank)\b", re.I
)
_ABOUT_PROGRAMS = ("returns", "shows", "demonstrates", "uses", "determines", "assumes", "is")
_LANGUAGES = (
    "ara ben bul cat ces cmn dan deu ell fin fra heb hin hun ind ita jpn kor nld pes pol por ron"
    " rus spa srp swe tam tha tur ukr vie"
)


class Source(NamedTuple):
    name: str
    label: str
    texts: list[str]


class Clones:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def git(self, repository: str, *arguments: str) -> bytes:
        clone = self.folder / repository.replace("/", "+")
        return subprocess.check_output(["git", "-C", clone, *arguments])

    def text(self, repository: str, path: str) -> str:
        return self.git(repository, "show", f"HEAD:{path}").decode(errors="replace")

    def paths(self, repository: str, pattern: str) -> list[str]:
        listed = self.git(repository, "ls-tree", "-r", "--name-only", "HEAD").decode()
        return [path for path in listed.splitlines() if re.fullmatch(pattern, path)]

    def field(self, repository: str, path: str, name: str) -> list[str]:
        lines = self.text(repository, path).split("\n")
        return [json.loads(line)[name] for line in lines if line]

    def values(self, repository: str, pattern: str, name: str) -> list[str]:
        """A field of each JSON file."""
        paths = self.paths(repository, pattern)
        return [json.loads(self.text(repository, path))[name] for path in paths]

    def table(self, repository: str, path: str) -> list[dict[str, str]]:
        csv.field_size_limit(10**8)
        return list(csv.DictReader(io.StringIO(self.text(repository, path))))

    def commits(self, repository: str) -> Iterator[str]:
        log = self.git(repository, "log", "--no-merges", "--format=%s%n%b%x00")
        for message in log.decode(errors="replace").split("\0"):
            subject, _, body = message.strip().partition("\n")
            subject = _COMMIT_MARKS.sub("", subject).strip()
            if len(subject.encode()) > 24 and not _NOT_A_REQUEST.search(subject):
                is_prose = not re.search(r"-by:|^\*|#\d", body, re.MULTILINE)
                yield f"{subject}\n{body}".strip() if is_prose else subject

    def help_steps(self, repository: str, path: str) -> Iterator[tuple[str, str]]:
        """The orders in a translated manual, each in English and in translation."""
        entries = re.sub(r'"\n"', "", self.text(repository, path))
        for pair in re.findall(r'^msgid "(.+)"\nmsgstr "(.+)"$', entries, re.MULTILINE):
            english, translated = map(_plain, pair)
            if IS_AN_ORDER.match(english) and len(english) < 250:
                yield english, translated


def sample(name: str, label: str, texts: Iterable[str], most: int) -> Source:
    """A sample that is the same on every run."""
    distinct = {text.strip() for text in texts} - {""}
    return Source(name, label, sorted(distinct, key=lambda t: (zlib.crc32(t.encode()), t))[:most])


def _plain(markup: str) -> str:
    return " ".join(html.unescape(re.sub(r"<[^>]*>|\\", "", markup)).split())


def english_conversations(clones: Clones) -> Iterator[list[str]]:
    """OpenAssistant's English messages, a file at a time."""
    for path in clones.paths("TurkuNLP/oasst-fi", r"doc-in/en-train.*"):
        archive = zipfile.ZipFile(
            io.BytesIO(clones.git("TurkuNLP/oasst-fi", "show", f"HEAD:{path}"))
        )
        yield re.split(
            r"Document \d+",
            _plain(archive.read("word/document.xml").decode().replace("<w:br/>", " ")),
        )


def open_assistant(clones: Clones) -> Iterator[str]:
    """The prompts among the English messages. This copy has no roles, so they are told by shape."""
    for messages in english_conversations(clones):
        for message, following in pairwise(each.strip() for each in messages):
            is_answered = len(following) > max(500, 2 * len(message))
            if is_answered and len(message) < 700 and not _A_REPLY.match(message):
                yield message


def os_world(clones: Clones) -> list[str]:
    copy = "samuellin01/OSWorld-ForkParallel"  # It adds one folder.
    pattern = r"evaluation_examples/examples/(?!collaborative).*json"
    return clones.values(copy, pattern, "instruction")


def chinese_prompts(clones: Clones) -> Iterator[str]:
    for row in json.loads(
        clones.text("hiyouga/ChatGLM-Efficient-Tuning", "data/oaast_sft_zh.json")
    ):
        yield from (row["instruction"], *(prompt for prompt, _ in row["history"]))


def first_prompts(clones: Clones) -> Iterator[str]:
    lines = clones.text("TurkuNLP/oasst-fi", "original-data/en-validation.jsonl").split("\n")
    return (row["text"] for row in map(json.loads, filter(None, lines)) if not row["parent_id"])


def small_talk(clones: Clones) -> Iterator[Source]:
    corpus, lines = "gunthercox/chatterbot-corpus", defaultdict(list)
    for path in clones.paths(corpus, r"chatterbot_corpus/data/.*(?<!coding)(?<!support)\.yml"):
        with suppress(yaml.YAMLError):
            talks = yaml.load(clones.text(corpus, path), yaml.CSafeLoader)["conversations"]
            lines[path.split("/")[2]] += (
                str(line) for talk in talks or () if isinstance(talk, list) for line in talk[:2]
            )
    return (sample(f"ChatterBot: {name}", "chat", texts, 500) for name, texts in lines.items())


def household_questions(clones: Clones) -> Iterator[Source]:
    intents, lines = "OHF-Voice/intents", defaultdict(list)
    topics = "GetWeather|GetCurrent|TimerStatus"
    for path in clones.paths(intents, rf"tests/[\w-]+/Hass(?:{topics}).*\.yaml"):
        for case in yaml.load(clones.text(intents, path), yaml.CSafeLoader)["tests"]:
            lines[path.split("/")[1]] += map(str, case["sentences"])
    return (sample(f"Home Assistant: {name}", "chat", texts, 80) for name, texts in lines.items())


def app_errands(clones: Clones, part: str) -> Iterator[str]:
    """What people ask an assistant to do in their mail, calendar and other apps."""
    corpus = "xliuhw/NLU-Evaluation-Data"
    kinds = "calendar_(?:set|remove)|email_(?:sendemail|addcontact)|lists_(?:createoradd|remove)"
    kinds += r"|audio_\w+|music_settings|play_music|social_post"
    for path in clones.paths(corpus, rf".*/autoGene_[^/]*/\w+/KFold_1/{part}/(?:{kinds})\.csv"):
        rows = csv.DictReader(io.StringIO(clones.text(corpus, path)), delimiter=";")
        texts = (row["answer_from_user"] for row in rows)
        yield from (text for text in texts if not re.search("remind|notif|alert", text, re.I))


def foreign_errands(clones: Clones, part: str) -> Iterator[str]:
    pattern = r"^# text ?[:=] (.*)\n# intent ?[:=] (?:AddToPlaylist|PlayMusic|alarm/cancel_alarm)"
    for path in clones.paths("mainlp/xsid", rf"data/xSID-0\.6/\w\w\.{part}\.conll"):
        yield from re.findall(pattern, clones.text("mainlp/xsid", path), re.MULTILINE)


def skill_requests(clones: Clones, language: str) -> Iterator[str]:
    """Whole requests to Microsoft's sample assistant for mail, calendar and lists."""
    intents = (
        "(?:Create|Change|Delete|Find)CalendarEntry|ContactMeetingAttendees|FindCalendarWh\\w+"
    )
    intents += "|CheckMessages|Forward|Reply|SearchMessages|SendEmail|(?:Add|Delete|Mark)ToDo"
    skills = "microsoft/botframework-skills"
    for path in clones.paths(skills, rf"skills/csharp/.*/{language}/(?:Calendar|Email|ToDo)\.lu"):
        for part in re.findall(rf"## (?:{intents})\s([^#]*)", clones.text(skills, path)):
            lines = (re.sub(r"\{\w+=|\}", "", each) for each in re.findall(r"\n- (.*)", part))
            yield from (each for each in lines if len(each.encode()) > 30 and "{" not in each)


def everyday_sentences(clones: Clones) -> Iterator[Source]:
    """Without these, a language that has manuals and commits would itself be a sign of work."""
    laser = "facebookresearch/LASER"
    for language in _LANGUAGES.split():
        lines = clones.text(laser, f"data/tatoeba/v1/tatoeba.{language}-eng.{language}").split("\n")
        longest = sorted(lines, key=len)[-450:]
        threes = (" ".join(longest[at::50][:3]) for at in range(50))
        yield sample(f"Tatoeba: {language}", "chat", (*threes, *longest[150:]), 200)


def xquad(clones: Clones, languages: Iterable[str], with_passage: bool = False) -> Iterator[str]:
    for language in languages:
        articles = json.loads(clones.text("google-deepmind/xquad", f"xquad.{language}.json"))
        for each in (each for article in articles["data"] for each in article["paragraphs"]):
            passage = each["context"][:250] if with_passage else ""
            yield from (f"{passage} {qa['question']}" for qa in each["qas"])


def bug_reports(rows: list[dict[str, str]], title: str, body: str) -> Iterator[str]:
    """Every other report is only its title."""
    for number, row in enumerate(rows):
        details = row[body] if number % 2 and row[body] != "NULL" else ""
        yield f"{row[title]}\n{details}"


def jira_reports(clones: Clones, project: str) -> Iterator[str]:
    rows = clones.table("morakotch/datasets", f"storypoint/IEEE TSE2018/dataset/{project}.csv")
    return bug_reports(rows, "title", "description")


def manual_steps(clones: Clones, pattern: str) -> Iterator[str]:
    """The orders in a manual that is installed, and what it says that one can do."""
    for page in sorted((clones.folder / "share").glob(pattern)):
        for paragraph in re.findall(r"<p(?:ara)?\b[^>]*>(.*?)</p(?:ara)?>", page.read_text(), re.S):
            for sentence in re.split(r"(?<=\.) ", _plain(paragraph)):
                goal = re.match(r"(?:To|You can(?: also)?|If you want to) ([^,]+)", sentence)
                if IS_AN_ORDER.match(order := goal[1] if goal else sentence) and len(order) < 250:
                    yield order[0].upper() + order[1:]


def office_examples(clones: Clones, app: str) -> Iterator[str]:
    """What the examples in Office's reference do, with "This example sets" reworded as "Set"."""
    pattern = r"^(?:This|The following) example ([a-z]+s) (.*)"
    found = clones.git(
        "MicrosoftDocs/VBA-Docs", "grep", "-h", "^Th.* example ", "HEAD", "--", f"api/{app}.*"
    )
    for verb, rest in re.findall(pattern, found.decode(errors="replace"), re.MULTILINE):
        order = re.sub(r"(?:(?<=ss)e|(?<=[xh])e)?s$", "", re.sub("ies$", "ys", verb))
        sentence = rest.partition(". ")[0].strip()
        if verb not in _ABOUT_PROGRAMS and not re.search(r"\*\*|_|`|message|variable", sentence):
            yield f"{order.title()} {sentence}"


def office_steps(folder: Path) -> Iterator[Source]:
    """Steps from LibreOffice's guides. A paragraph has the same id in every language."""

    def paragraphs(language: str) -> dict[tuple[str, str], str]:
        return {
            (page.name, name): _plain(text)
            for page in sorted((folder / language).glob("text/*/guide/*.html"))
            for name, text in re.findall(r'<p id="(par_id\w+)"[^>]*>(.*?)</p>', page.read_text())
        }

    english = paragraphs("en-US")
    steps = [key for key, text in english.items() if IS_AN_ORDER.match(text) and len(text) < 300]
    for language in ("en-US", "de", "es", "fr", "ja", "ru", "zh-CN"):
        texts = paragraphs(language)
        most = 1500 if language == "en-US" else 200
        yield sample(
            f"LibreOffice: {language}", "computer", (texts.get(k, "") for k in steps), most
        )
