"""Public text that people wrote, labelled by source. docs/internals/routing.md has the credits.

None of it is kept here. It is read from a folder of clones, each named `owner+name`.
"""

import csv
import io
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

import yaml

from tests.routing import parsers
from tests.routing.parsers import IS_AN_ORDER, Clones, Source, sample

_CHECKED_APPS = (
    *("lwouis/alt-tab-macos", "qutebrowser/qutebrowser", "AntennaPod/AntennaPod"),
    *("demarches-simplifiees/demarches-simplifiees.fr", "portabilis/i-educar", "VOICEVOX/voicevox"),
)


def training(clones: Clones) -> Iterator[Source]:
    dolly = "dolly_decode_bak/google_flan-t5-small_decode_output.jsonl"
    yield sample(
        "Dolly", "chat", clones.field("nayohan/dolly-15k-analysis", dolly, "instruction"), 5000
    )
    yield sample("OpenAssistant", "chat", parsers.open_assistant(clones), 7000)
    for repository, path in (
        ("yizhongw/self-instruct", "data/seed_tasks.jsonl"),
        ("IlyaGusev/rulm", "self_instruct/data/ru_alpaca_seed_tasks.jsonl"),
    ):
        yield sample(repository, "chat", clones.field(repository, path, "instruction"), 200)
    yield sample("OpenAssistant: zh", "chat", parsers.chinese_prompts(clones), 1000)
    yield from parsers.small_talk(clones)
    yield from parsers.household_questions(clones)
    yield from parsers.everyday_sentences(clones)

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
        yield sample(repository, "code", clones.commits(repository), most)
    for path, most in (("hadoop/hadoop_bugs.csv", 2000), ("seamonkey/SeaMonkey_bugs.csv", 500)):
        reports = clones.table("av9ash/gitbugs", path)
        yield sample(path, "code", parsers.bug_reports(reports, "Summary", "Description"), most)

    gnome, english = "GNOME/gnome-user-docs", set()
    for path in clones.paths(gnome, r"gnome-help/.*\.po"):
        pairs = list(clones.help_steps(gnome, path))
        english |= {each for each, _ in pairs}
        yield sample(path, "computer", (each for _, each in pairs), 150)
    yield sample("GNOME Help", "computer", english, 1000)
    yield from parsers.office_steps(clones.folder / "share/libreoffice/help")
    yield sample(
        "Evolution Help", "computer", parsers.manual_steps(clones, "help/C/evolution/*.page"), 400
    )
    for app, most in {"Excel": 1200, "Word": 1000, "PowerPoint": 700}.items():
        yield sample(f"{app} examples", "computer", parsers.office_examples(clones, app), most)
    yield sample("HWU64", "computer", parsers.app_errands(clones, "trainset"), 1500)
    yield sample("xSID", "computer", parsers.foreign_errands(clones, "test"), 1200)
    defaults = "yannbertrand/macos-defaults"
    pages = (clones.text(defaults, path) for path in clones.paths(defaults, r"docs/\w.*/.*\.md"))
    described = (line for page in pages for line in re.findall(r"^description: (.+)", page, re.M))
    yield sample(defaults, "computer", described, 200)


def tuning(clones: Clones) -> Iterator[Source]:
    """Sources that the weights never see. The router's thresholds were chosen on them."""
    yield sample("XQuAD: de zh tr hi", "chat", parsers.xquad(clones, ("de", "zh", "tr", "hi")), 120)
    yield sample("OpenAssistant validation", "chat", parsers.first_prompts(clones), 180)
    for repository in ("httpie/cli", "rxhanson/Rectangle", "VOICEVOX/voicevox_engine"):
        yield sample(repository, "code", clones.commits(repository), 90)
    yield sample("Mesos issues", "code", parsers.jira_reports(clones, "mesos"), 130)
    script = clones.text("mathiasbynens/dotfiles", ".macos")
    settings = filter(IS_AN_ORDER.match, re.findall(r"^# (.+)", script, re.MULTILINE))
    yield sample("macOS settings", "computer", settings, 200)
    rated = clones.text("google-research-datasets/query-wellformedness", "test.tsv").splitlines()
    questions = (row.split("\t")[0] for row in rated if row.endswith("1.0"))
    yield sample("WikiAnswers questions", "chat", questions, 100)
    yield sample(
        "XQuAD: ar es ru vi el", "chat", parsers.xquad(clones, ("ar", "es", "ru", "vi", "el")), 100
    )
    roles = clones.git("f/awesome-chatgpt-prompts", "show", "3675f474:prompts.csv").decode()
    prompts = (row["prompt"] for row in csv.DictReader(io.StringIO(roles)))
    yield sample("Awesome ChatGPT Prompts", "chat", prompts, 100)
    for repository in (
        "miniflux/v2",
        "python-attrs/attrs",
        "NeoRazorX/facturascripts",
        "xuxueli/xxl-job",
    ):
        yield sample(repository, "code", clones.commits(repository), 45)
    for project in ("springxd", "moodle"):
        yield sample(f"{project} issues", "code", parsers.jira_reports(clones, project), 60)
    mate = "mate-desktop/mate-user-guide"
    manuals = [f"mate-user-guide/{each}/{each}.po" for each in ("es", "fr", "ja", "ru", "it")]
    pairs = [pair for path in manuals for pair in clones.help_steps(mate, path)]
    yield sample("MATE guide", "computer", (each for each, _ in pairs), 100)
    yield sample("MATE guide: es fr ja ru it", "computer", (each for _, each in pairs), 100)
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
    orders = filter(IS_AN_ORDER.match, re.findall(pattern, lines.decode()))
    yield sample("Raycast commands", "computer", orders, 100)
    yield sample(
        "GIMP manual", "computer", parsers.manual_steps(clones, "gimp/2.0/help/en/*.html"), 100
    )
    yield sample(
        "Gnumeric manual", "computer", parsers.manual_steps(clones, "help/C/gnumeric/*.xml"), 100
    )
    issues = clones.table("nlbse2024/issue-report-classification", "data/issues_test.csv")
    yield sample("GitHub issues", "code", parsers.bug_reports(issues, "title", "body"), 200)
    sums = clones.text("chaochun/nlu-asdiv-dataset", "dataset/ASDiv.xml")
    parts = re.findall(r"<Body>(.*?)</Body>\s*<Question>(.*?)</Question>", sums)
    yield sample("ASDiv", "chat", map(" ".join, parts), 100)
    passages = parsers.xquad(
        clones, ("ar", "de", "es", "hi", "ru", "th", "vi", "zh"), with_passage=True
    )
    yield sample("XQuAD, after a passage", "chat", passages, 120)
    yield from _foreign_prompts(clones)
    yield sample("HWU64's test part", "computer", parsers.app_errands(clones, "testset/csv"), 100)
    yield sample(
        "xSID's validation part", "computer", parsers.foreign_errands(clones, "valid"), 100
    )
    yield from _office_errands(clones)
    for language in ("en", "zh"):
        rows = json.loads(clones.text("hiyouga/LLaMA-Factory", f"data/alpaca_{language}_demo.json"))
        prompts = (f"{row['instruction']}\n{row['input']}" for row in rows)
        yield sample(f"Alpaca: {language}", "chat", prompts, 200)
    french = ("bofenghuang/vigogne", "data/chat/oasst_20230412_fr_top1.jsonl", "messages")
    openings = (messages[0]["content"] for messages in clones.field(*french))
    yield sample("OpenAssistant: fr", "chat", openings, 100)


def _office_errands(clones: Clones) -> Iterator[Source]:
    for language in ("en-us", "zh-cn", "de-de", "es-es", "fr-fr"):
        most = 200 if language in ("en-us", "zh-cn") else 50
        yield sample(
            f"Bot Framework: {language}", "computer", parsers.skill_requests(clones, language), most
        )
    spoken = json.loads(clones.text("OnionWang/SMP2019-ECDT-NLU", "dataSet/train.json"))
    for label, domains in {
        "computer": ("app", "contacts", "email", "message", "website"),
        "chat": ("cookbook", "health", "poetry", "riddle", "translation"),
    }.items():
        texts = (row["text"] for row in spoken if row["domain"] in domains)
        yield sample("SMP2019: zh", label, texts, 100)


def _foreign_prompts(clones: Clones) -> Iterator[Source]:
    roles = json.loads(clones.text("PlexPt/awesome-chatgpt-prompts-zh", "prompts-zh.json"))
    yield sample("Awesome ChatGPT Prompts: zh", "chat", (row["prompt"] for row in roles), 100)
    seeds = clones.field("boapps/stanford_alpaca_hu", "seed_tasks.jsonl", "instruction")
    yield sample("Seed tasks: hu", "chat", seeds, 100)
    tasks = clones.field(
        "mostafaamiri/Persian_instruct_dataset", "persian_seed_tasks.jsonl", "instances"
    )
    yield sample("Seed tasks: fa", "chat", (each[0]["instruction"] for each in tasks), 100)


def checking(clones: Clones) -> Iterator[Source]:
    """Texts whose counts have been seen while the router changed. Nobody has read them."""
    later = []
    for name, label, texts, size in _benchmarks(clones):
        both = sample(name, label, texts, 2 * size).texts
        yield Source(name, label, both[:size])
        later.append(Source(name, label, both[size:]))
    yield from _balanced("later texts", later)


def unseen(clones: Clones) -> Iterator[Source]:
    """What `checking` leaves, and further benchmarks. Nothing may change for what they show."""
    seen = {text for source in checking(clones) for text in source.texts}
    rest = (
        sample(name, label, (text for text in texts if text.strip() not in seen), size)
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
        yield (f"{project} issues", "code", parsers.jira_reports(clones, project), 50)
    yield ("OSWorld", "computer", parsers.os_world(clones), 300)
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
    yield ("Windows Agent Arena", "computer", {*windows} - {*parsers.os_world(clones)}, 100)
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
        yield sample(repository, "code", subjects, 2000)
