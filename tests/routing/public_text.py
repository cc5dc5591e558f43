"""Public text that people wrote, labelled by source. docs/internals/routing.md has the credits.

None of it is kept here. It is read from a folder of clones, each named `owner+name`.
"""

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
_IS_AN_ORDER = re.compile(rf"(?:{_ORDERS}) \S+ \S+", re.IGNORECASE)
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
_CHECKED_APPS = (
    *("lwouis/alt-tab-macos", "qutebrowser/qutebrowser", "AntennaPod/AntennaPod"),
    *("demarches-simplifiees/demarches-simplifiees.fr", "portabilis/i-educar", "VOICEVOX/voicevox"),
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
            if _IS_AN_ORDER.match(english) and len(english) < 250:
                yield english, translated


def training(clones: Clones) -> Iterator[Source]:
    dolly = "dolly_decode_bak/google_flan-t5-small_decode_output.jsonl"
    yield _some(
        "Dolly", "chat", clones.field("nayohan/dolly-15k-analysis", dolly, "instruction"), 5000
    )
    yield _some("OpenAssistant", "chat", _open_assistant(clones), 7000)
    for repository, path in (
        ("yizhongw/self-instruct", "data/seed_tasks.jsonl"),
        ("IlyaGusev/rulm", "self_instruct/data/ru_alpaca_seed_tasks.jsonl"),
    ):
        yield _some(repository, "chat", clones.field(repository, path, "instruction"), 200)
    yield _some("OpenAssistant: zh", "chat", _chinese_prompts(clones), 1000)
    yield from _small_talk(clones)
    yield from _household_questions(clones)
    yield from _everyday_sentences(clones)

    for repository, most in {
        **dict.fromkeys(("excalidraw/excalidraw", "caddyserver/caddy", "networkx/networkx"), 1500),
        **dict.fromkeys(("pallets/click", "LAION-AI/Open-Assistant"), 900),
        **dict.fromkeys(("BrasilAPI/BrasilAPI", "argob/poncho", "yakamara/yform"), 400),
        **dict.fromkeys(("dromara/Sa-Token", "sakura-editor/sakura", "EvilBeaver/OneScript"), 900),
        **dict.fromkeys(("betagouv/mon-entreprise", "woowacourse-teams/2023-hang-log"), 800),
        **dict.fromkeys(("ianyh/Amethyst", "coteditor/CotEditor"), 1000),
        **dict.fromkeys(("thunderbird/thunderbird-android", "baserproject/basercms"), 1500),
        **dict.fromkeys(("okfn-brasil/querido-diario", "datosgobar/series-tiempo-ar-api"), 800),
        "YunaiV/ruoyi-vue-pro": 1200,
    }.items():
        yield _some(repository, "code", clones.commits(repository), most)
    for path, most in (("hadoop/hadoop_bugs.csv", 2000), ("seamonkey/SeaMonkey_bugs.csv", 500)):
        reports = clones.table("av9ash/gitbugs", path)
        yield _some(path, "code", _reports(reports, "Summary", "Description"), most)

    gnome, english = "GNOME/gnome-user-docs", set()
    for path in clones.paths(gnome, r"gnome-help/.*\.po"):
        pairs = list(clones.help_steps(gnome, path))
        english |= {each for each, _ in pairs}
        yield _some(path, "computer", (each for _, each in pairs), 150)
    yield _some("GNOME Help", "computer", english, 1000)
    yield from _office_steps(clones.folder / "share/libreoffice/help")
    yield _some("Evolution Help", "computer", _steps(clones, "help/C/evolution/*.page"), 400)
    for app, most in {"Excel": 1200, "Word": 1000, "PowerPoint": 700}.items():
        yield _some(f"{app} examples", "computer", _office_examples(clones, app), most)
    yield _some("HWU64", "computer", _errands(clones, "trainset"), 1500)
    yield _some("xSID", "computer", _foreign_errands(clones, "test"), 1200)
    defaults = "yannbertrand/macos-defaults"
    pages = (clones.text(defaults, path) for path in clones.paths(defaults, r"docs/\w.*/.*\.md"))
    described = (line for page in pages for line in re.findall(r"^description: (.+)", page, re.M))
    yield _some(defaults, "computer", described, 200)


def tuning(clones: Clones) -> Iterator[Source]:
    """Sources that the weights never see. The router's thresholds were chosen on them."""
    yield _some("XQuAD: de zh tr hi", "chat", _xquad(clones, ("de", "zh", "tr", "hi")), 120)
    yield _some("OpenAssistant validation", "chat", _first_prompts(clones), 180)
    for repository in ("httpie/cli", "rxhanson/Rectangle", "VOICEVOX/voicevox_engine"):
        yield _some(repository, "code", clones.commits(repository), 90)
    yield _some("Mesos issues", "code", _jira(clones, "mesos"), 130)
    script = clones.text("mathiasbynens/dotfiles", ".macos")
    settings = filter(_IS_AN_ORDER.match, re.findall(r"^# (.+)", script, re.MULTILINE))
    yield _some("macOS settings", "computer", settings, 200)
    rated = clones.text("google-research-datasets/query-wellformedness", "test.tsv").splitlines()
    questions = (row.split("\t")[0] for row in rated if row.endswith("1.0"))
    yield _some("WikiAnswers questions", "chat", questions, 100)
    yield _some(
        "XQuAD: ar es ru vi el", "chat", _xquad(clones, ("ar", "es", "ru", "vi", "el")), 100
    )
    roles = clones.git("f/awesome-chatgpt-prompts", "show", "3675f474:prompts.csv").decode()
    prompts = (row["prompt"] for row in csv.DictReader(io.StringIO(roles)))
    yield _some("Awesome ChatGPT Prompts", "chat", prompts, 100)
    for repository in (
        "miniflux/v2",
        "python-attrs/attrs",
        "NeoRazorX/facturascripts",
        "xuxueli/xxl-job",
    ):
        yield _some(repository, "code", clones.commits(repository), 45)
    for project in ("springxd", "moodle"):
        yield _some(f"{project} issues", "code", _jira(clones, project), 60)
    mate = "mate-desktop/mate-user-guide"
    manuals = [f"mate-user-guide/{each}/{each}.po" for each in ("es", "fr", "ja", "ru", "it")]
    pairs = [pair for path in manuals for pair in clones.help_steps(mate, path)]
    yield _some("MATE guide", "computer", (each for each, _ in pairs), 100)
    yield _some("MATE guide: es fr ja ru it", "computer", (each for _, each in pairs), 100)
    pattern = r"@raycast.description (.+)"
    lines = clones.git(
        "raycast/script-commands",
        "grep",
        "-hE",
        pattern,
        "HEAD",
        "--",
        "commands/system",
        "commands/apps",
        "commands/media",
    )
    orders = filter(_IS_AN_ORDER.match, re.findall(pattern, lines.decode()))
    yield _some("Raycast commands", "computer", orders, 100)
    yield _some("GIMP manual", "computer", _steps(clones, "gimp/2.0/help/en/*.html"), 100)
    yield _some("Gnumeric manual", "computer", _steps(clones, "help/C/gnumeric/*.xml"), 100)
    issues = clones.table("nlbse2024/issue-report-classification", "data/issues_test.csv")
    yield _some("GitHub issues", "code", _reports(issues, "title", "body"), 200)
    sums = clones.text("chaochun/nlu-asdiv-dataset", "dataset/ASDiv.xml")
    parts = re.findall(r"<Body>(.*?)</Body>\s*<Question>(.*?)</Question>", sums)
    yield _some("ASDiv", "chat", map(" ".join, parts), 100)
    passages = _xquad(clones, ("ar", "de", "es", "hi", "ru", "th", "vi", "zh"), with_passage=True)
    yield _some("XQuAD, after a passage", "chat", passages, 120)
    yield from _foreign_prompts(clones)
    yield _some("HWU64's test part", "computer", _errands(clones, "testset/csv"), 100)
    yield _some("xSID's validation part", "computer", _foreign_errands(clones, "valid"), 100)
    yield from _office_errands(clones)
    for language in ("en", "zh"):
        rows = json.loads(clones.text("hiyouga/LLaMA-Factory", f"data/alpaca_{language}_demo.json"))
        prompts = (f"{row['instruction']}\n{row['input']}" for row in rows)
        yield _some(f"Alpaca: {language}", "chat", prompts, 200)
    french = ("bofenghuang/vigogne", "data/chat/oasst_20230412_fr_top1.jsonl", "messages")
    openings = (messages[0]["content"] for messages in clones.field(*french))
    yield _some("OpenAssistant: fr", "chat", openings, 100)


def _office_errands(clones: Clones) -> Iterator[Source]:
    for language in ("en-us", "zh-cn", "de-de", "es-es", "fr-fr"):
        most = 200 if language in ("en-us", "zh-cn") else 50
        yield _some(f"Bot Framework: {language}", "computer", _skills(clones, language), most)
    spoken = json.loads(clones.text("OnionWang/SMP2019-ECDT-NLU", "dataSet/train.json"))
    for label, domains in {
        "computer": ("app", "contacts", "email", "message", "website"),
        "chat": ("cookbook", "health", "poetry", "riddle", "translation"),
    }.items():
        texts = (row["text"] for row in spoken if row["domain"] in domains)
        yield _some("SMP2019: zh", label, texts, 100)


def _foreign_prompts(clones: Clones) -> Iterator[Source]:
    roles = json.loads(clones.text("PlexPt/awesome-chatgpt-prompts-zh", "prompts-zh.json"))
    yield _some("Awesome ChatGPT Prompts: zh", "chat", (row["prompt"] for row in roles), 100)
    seeds = clones.field("boapps/stanford_alpaca_hu", "seed_tasks.jsonl", "instruction")
    yield _some("Seed tasks: hu", "chat", seeds, 100)
    tasks = clones.field(
        "mostafaamiri/Persian_instruct_dataset", "persian_seed_tasks.jsonl", "instances"
    )
    yield _some("Seed tasks: fa", "chat", (each[0]["instruction"] for each in tasks), 100)


def checking(clones: Clones) -> Iterator[Source]:
    """Texts whose counts have been seen while the router changed. Nobody has read them."""
    later = []
    for name, label, texts, size in _benchmarks(clones):
        both = _some(name, label, texts, 2 * size).texts
        yield Source(name, label, both[:size])
        later.append(Source(name, label, both[size:]))
    yield from _balanced("later texts", later)


def unseen(clones: Clones) -> Iterator[Source]:
    """What `checking` leaves, and further benchmarks. Nothing may change for what they show."""
    seen = {text for source in checking(clones) for text in source.texts}
    rest = (
        _some(name, label, (text for text in texts if text.strip() not in seen), size)
        for name, label, texts, size in (*_benchmarks(clones), *_further_benchmarks(clones))
    )
    return _balanced("unseen texts", rest)


def _balanced(name: str, sources: Iterable[Source]) -> Iterator[Source]:
    """300 texts of each kind."""
    pools = defaultdict(list)
    for _, label, texts in sources:
        pools[label] += texts
    for label, texts in pools.items():
        # In another order than the sources' own, which would favour the largest.
        mixed = sorted(texts, key=lambda text: zlib.crc32(text.encode()[::-1]))
        yield Source(name, label, mixed[:300])


def _benchmarks(clones: Clones) -> Iterator[tuple[str, str, Iterable[str], int]]:
    """Sources for measuring only, each with the most texts that a sample takes from it."""
    asked = clones.field(
        "google-research-datasets/natural-questions", "nq_open/NQ-open.dev.jsonl", "question"
    )
    yield ("Natural Questions", "chat", asked, 100)
    turns = clones.field(
        "lm-sys/FastChat", "fastchat/llm_judge/data/mt_bench/question.jsonl", "turns"
    )
    yield ("MT-Bench", "chat", (each[0] for each in turns), 80)
    zoo = "FreedomIntelligence/LLMZoo"
    paths = clones.paths(zoo, r"llmzoo/eval/questions/multilingual/.*")
    questions = (text for path in paths for text in clones.field(zoo, path, "query"))
    yield ("LLMZoo, in 10 languages", "chat", questions, 120)
    for repository in _CHECKED_APPS:
        yield (repository, "code", clones.commits(repository), 50)
    world = "showlab/macosworld"
    tasks = [
        json.loads(clones.text(world, p))["task"] for p in clones.paths(world, r"tasks/.*json")
    ]
    yield ("macOSWorld", "computer", (each["en"] for each in tasks), 200)
    yield ("macOSWorld: zh", "computer", (each.get("zh", "") for each in tasks), 100)
    koala = clones.field("arnav-gudibande/koala-test-set", "koala_test_set.jsonl", "prompt")
    yield ("Koala", "chat", koala, 150)
    belle = clones.field("LianjiaTech/BELLE", "eval/eval_set.json", "question")
    yield ("BELLE: zh", "chat", belle, 60)
    sums = (
        row.partition("\t")[0]
        for language in ("bn", "de", "es", "fr", "ja", "ru", "sw", "te", "th")
        for row in clones.text("google-research/url-nlp", f"mgsm/mgsm_{language}.tsv").splitlines()
    )
    yield ("MGSM, in 9 languages", "chat", sums, 90)
    for repository in (
        *("psf/requests", "iina/iina", "lyswhut/lx-music-desktop", "gip-inclusion/les-emplois"),
    ):
        yield (repository, "code", clones.commits(repository), 50)
    for project in ("titanium", "duracloud"):
        yield (f"{project} issues", "code", _jira(clones, project), 50)
    yield ("OSWorld", "computer", _os_world(clones), 300)
    needs = ("yizhongw/self-instruct", "human_eval/user_oriented_instructions.jsonl")
    pairs = zip(clones.field(*needs, "instruction"), clones.field(*needs, "instances"), strict=True)
    prompts = (f"{order}\n{cases[0]['input']}" for order, cases in pairs)
    yield ("Self-Instruct's user tasks", "chat", prompts, 100)
    for name, *place in (
        ("Vicuna", "lm-sys/FastChat", "fastchat/llm_judge/data/vicuna_bench/question.jsonl"),
        ("Vicuna: ja", "ku-nlp/ja-vicuna-qa-benchmark", "data/jp_bench/question.jsonl"),
    ):
        yield (name, "chat", (each[0] for each in clones.field(*place, "turns")), 50)
    arena = ("lmarena/arena-hard-auto", "data/arena-hard-v2.0/question.jsonl")
    pairs = zip(clones.field(*arena, "category"), clones.field(*arena, "prompt"), strict=True)
    prompts = (prompt for kind, prompt in pairs if kind == "creative_writing")
    yield ("Arena-Hard's creative writing", "chat", prompts, 100)

    copy = ("bupatianhei666/swe-reflexion", "data/swe_bench_lite.jsonl")
    yield ("SWE-bench Lite", "code", clones.field(*copy, "problem_statement"), 150)
    for repository in ("Dimillian/IceCubesApp", "macrozheng/mall", "betagouv/aides-jeunes"):
        yield (repository, "code", clones.commits(repository), 50)

    windows = clones.values(
        "GAIR-NLP/WindowsAgentArena-V2", r".*_windows/examples/.*json", "instruction"
    )
    yield ("Windows Agent Arena", "computer", {*windows} - {*_os_world(clones)}, 100)
    office = clones.values("zlwang-cs/OfficeBench", r"tasks/.*/subtasks/.*json", "task")
    yield ("OfficeBench", "computer", office, 140)
    crab = clones.values("camel-ai/crab", r".*/dataset/ubuntu/.*json", "description")
    yield ("CRAB", "computer", crab, 60)


def _further_benchmarks(clones: Clones) -> Iterator[tuple[str, str, Iterable[str], int]]:
    """For `unseen` alone, since `checking` leaves few desktop tasks."""
    studio = ("ltzheng/agent-studio", r"eval_online_benchmarks/tasks/.*json", "instruction")
    yield ("AgentStudio", "computer", clones.values(*studio), 80)
    cases = clones.paths("agentsea/osuniverse", r"testcases/.*yaml")
    tasks = (yaml.safe_load(clones.text("agentsea/osuniverse", path))["task"] for path in cases)
    yield ("OSUniverse", "computer", tasks, 50)
    table = "data/processed/queries_and_answers/{}_queries_and_answers.csv"
    errands = (
        row["query"]
        for app in ("email", "calendar")
        for row in clones.table("olly-styles/WorkBench", table.format(app))
    )
    yield ("WorkBench", "computer", errands, 60)
    steps = ("niuzaisheng/ScreenAgent", r"data/ScreenAgent/.*_translate\.json", "task_prompt_zh")
    yield ("ScreenAgent: zh", "computer", clones.values(*steps), 100)


def lookalikes(clones: Clones) -> Iterator[Source]:
    """Subjects of commits to apps: the coding work that reads most like a desktop task."""
    for repository in (
        *("exelban/stats", "TeamNewPipe/NewPipe", "Ranchero-Software/NetNewsWire"),
        *("minbrowser/min", "p0deje/Maccy"),
    ):
        subjects = (message.partition("\n")[0] for message in clones.commits(repository))
        yield _some(repository, "code", subjects, 2000)


def _some(name: str, label: str, texts: Iterable[str], most: int) -> Source:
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


def _open_assistant(clones: Clones) -> Iterator[str]:
    """The prompts among the English messages. This copy has no roles, so they are told by shape."""
    for messages in english_conversations(clones):
        for message, following in pairwise(each.strip() for each in messages):
            is_answered = len(following) > max(500, 2 * len(message))
            if is_answered and len(message) < 700 and not _A_REPLY.match(message):
                yield message


def _os_world(clones: Clones) -> list[str]:
    copy = "samuellin01/OSWorld-ForkParallel"  # It adds one folder.
    pattern = r"evaluation_examples/examples/(?!collaborative).*json"
    return clones.values(copy, pattern, "instruction")


def _chinese_prompts(clones: Clones) -> Iterator[str]:
    for row in json.loads(
        clones.text("hiyouga/ChatGLM-Efficient-Tuning", "data/oaast_sft_zh.json")
    ):
        yield from (row["instruction"], *(prompt for prompt, _ in row["history"]))


def _first_prompts(clones: Clones) -> Iterator[str]:
    lines = clones.text("TurkuNLP/oasst-fi", "original-data/en-validation.jsonl").split("\n")
    return (row["text"] for row in map(json.loads, filter(None, lines)) if not row["parent_id"])


def _small_talk(clones: Clones) -> Iterator[Source]:
    corpus, lines = "gunthercox/chatterbot-corpus", defaultdict(list)
    for path in clones.paths(corpus, r"chatterbot_corpus/data/.*(?<!coding)(?<!support)\.yml"):
        with suppress(yaml.YAMLError):
            talks = yaml.load(clones.text(corpus, path), yaml.CSafeLoader)["conversations"]
            lines[path.split("/")[2]] += (
                str(line) for talk in talks or () if isinstance(talk, list) for line in talk[:2]
            )
    return (_some(f"ChatterBot: {name}", "chat", texts, 500) for name, texts in lines.items())


def _household_questions(clones: Clones) -> Iterator[Source]:
    intents, lines = "OHF-Voice/intents", defaultdict(list)
    topics = "GetWeather|GetCurrent|TimerStatus"
    for path in clones.paths(intents, rf"tests/[\w-]+/Hass(?:{topics}).*\.yaml"):
        for case in yaml.load(clones.text(intents, path), yaml.CSafeLoader)["tests"]:
            lines[path.split("/")[1]] += map(str, case["sentences"])
    return (_some(f"Home Assistant: {name}", "chat", texts, 80) for name, texts in lines.items())


def _errands(clones: Clones, part: str) -> Iterator[str]:
    """What people ask an assistant to do in their mail, calendar and other apps."""
    corpus = "xliuhw/NLU-Evaluation-Data"
    kinds = "calendar_(?:set|remove)|email_(?:sendemail|addcontact)|lists_(?:createoradd|remove)"
    kinds += r"|audio_\w+|music_settings|play_music|social_post"
    for path in clones.paths(corpus, rf".*/autoGene_[^/]*/\w+/KFold_1/{part}/(?:{kinds})\.csv"):
        rows = csv.DictReader(io.StringIO(clones.text(corpus, path)), delimiter=";")
        texts = (row["answer_from_user"] for row in rows)
        yield from (text for text in texts if not re.search("remind|notif|alert", text, re.I))


def _foreign_errands(clones: Clones, part: str) -> Iterator[str]:
    pattern = r"^# text ?[:=] (.*)\n# intent ?[:=] (?:AddToPlaylist|PlayMusic|alarm/cancel_alarm)"
    for path in clones.paths("mainlp/xsid", rf"data/xSID-0\.6/\w\w\.{part}\.conll"):
        yield from re.findall(pattern, clones.text("mainlp/xsid", path), re.MULTILINE)


def _skills(clones: Clones, language: str) -> Iterator[str]:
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


def _everyday_sentences(clones: Clones) -> Iterator[Source]:
    """Without these, a language that has manuals and commits would itself be a sign of work."""
    laser = "facebookresearch/LASER"
    for language in _LANGUAGES.split():
        lines = clones.text(laser, f"data/tatoeba/v1/tatoeba.{language}-eng.{language}").split("\n")
        longest = sorted(lines, key=len)[-450:]
        threes = (" ".join(longest[at::50][:3]) for at in range(50))
        yield _some(f"Tatoeba: {language}", "chat", (*threes, *longest[150:]), 200)


def _xquad(clones: Clones, languages: Iterable[str], with_passage: bool = False) -> Iterator[str]:
    for language in languages:
        articles = json.loads(clones.text("google-deepmind/xquad", f"xquad.{language}.json"))
        for each in (each for article in articles["data"] for each in article["paragraphs"]):
            passage = each["context"][:250] if with_passage else ""
            yield from (f"{passage} {qa['question']}" for qa in each["qas"])


def _reports(rows: list[dict[str, str]], title: str, body: str) -> Iterator[str]:
    """Every other report is only its title."""
    for number, row in enumerate(rows):
        details = row[body] if number % 2 and row[body] != "NULL" else ""
        yield f"{row[title]}\n{details}"


def _jira(clones: Clones, project: str) -> Iterator[str]:
    rows = clones.table("morakotch/datasets", f"storypoint/IEEE TSE2018/dataset/{project}.csv")
    return _reports(rows, "title", "description")


def _steps(clones: Clones, pattern: str) -> Iterator[str]:
    """The orders in a manual that is installed, and what it says that one can do."""
    for page in sorted((clones.folder / "share").glob(pattern)):
        for paragraph in re.findall(r"<p(?:ara)?\b[^>]*>(.*?)</p(?:ara)?>", page.read_text(), re.S):
            for sentence in re.split(r"(?<=\.) ", _plain(paragraph)):
                goal = re.match(r"(?:To|You can(?: also)?|If you want to) ([^,]+)", sentence)
                if _IS_AN_ORDER.match(order := goal[1] if goal else sentence) and len(order) < 250:
                    yield order[0].upper() + order[1:]


def _office_examples(clones: Clones, app: str) -> Iterator[str]:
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


def _office_steps(folder: Path) -> Iterator[Source]:
    """Steps from LibreOffice's guides. A paragraph has the same id in every language."""

    def paragraphs(language: str) -> dict[tuple[str, str], str]:
        return {
            (page.name, name): _plain(text)
            for page in sorted((folder / language).glob("text/*/guide/*.html"))
            for name, text in re.findall(r'<p id="(par_id\w+)"[^>]*>(.*?)</p>', page.read_text())
        }

    english = paragraphs("en-US")
    steps = [key for key, text in english.items() if _IS_AN_ORDER.match(text) and len(text) < 300]
    for language in ("en-US", "de", "es", "fr", "ja", "ru", "zh-CN"):
        texts = paragraphs(language)
        most = 1500 if language == "en-US" else 200
        yield _some(f"LibreOffice: {language}", "computer", (texts.get(k, "") for k in steps), most)
