import re

import pytest

from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Part, SettingsError, load_settings
from hydra_gateway.base.settings.loader import NAMES
from tests.support import settings_pages

TOKEN = "123456:ABC-def_ghi"
CLEAN = f"TELEGRAM_BOT_TOKEN={TOKEN}\nHYDRA_OWNER_IDS=1001\n"


@pytest.fixture
def load(tmp_path):
    def load(content, encoding="utf-8", **environment):
        (tmp_path / ".env").write_bytes(content.encode(encoding))
        return load_settings({"HYDRA_HOME": str(tmp_path), **environment})

    return load


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        f"\ufeffTELEGRAM_BOT_TOKEN={TOKEN}\r\nHYDRA_OWNER_IDS=1001   # me",
        f"export TELEGRAM_BOT_TOKEN = '{TOKEN}' \n\nHYDRA_OWNER_IDS=\"Telegram: 1001,\"\n",
        f"{CLEAN}HYDRA_AGENT=\n",
        CLEAN.replace("\n", "\r"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, content):
    settings = load(content)
    assert (settings.telegram_token, settings.owners) == (TOKEN, {"telegram:1001"})
    assert (settings.agent, settings.problems) == (("opencode",), ())


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf16_is_refused_by_name_and_left_alone(load, tmp_path, encoding):
    with pytest.raises(SettingsError, match="UTF-16"):
        load(CLEAN, encoding)
    assert (tmp_path / ".env").read_bytes() == CLEAN.encode(encoding)


@pytest.mark.parametrize("value", [f"“{TOKEN}”", f"{TOKEN}\u200b"])
def test_pasted_debris_is_cleaned_with_a_warning(load, value):
    settings = load(f"\n\nTELEGRAM_BOT_TOKEN={value}")
    (warning,) = settings.problems
    assert settings.telegram_token == TOKEN
    assert warning.message.startswith("TELEGRAM_BOT_TOKEN (line 3 of")
    assert TOKEN not in warning.message


def test_one_bad_id_does_not_lock_the_other_owners_out(load):
    settings = load("HYDRA_OWNER_IDS=1001, slack:@me")
    assert settings.owners == {"telegram:1001"}
    assert "entry 2" in settings.problems[0].message


def test_a_key_arrives_whole(load):
    assert load("HYDRA_CHAT_API_KEY=ab#cd=ef${HOME}").chat_key == "ab#cd=ef${HOME}"


@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("TELEGRAM_BOT_TOKEN=hunter2", Part.TELEGRAM),
        ('TELEGRAM_BOT_TOKEN="hunter2', Part.TELEGRAM),
        ("TELEGRAM_API_URL=hunter2", Part.TELEGRAM),
        ("HYDRA_CHAT_MODEL=m\nHYDRA_CHAT_BASE_URL=localhost:hunter2", Part.CHAT),
        ("HYDRA_WORKDIR=/hunter2", Part.CODING),
        ("OPENCODE_PORT=hunter2", Part.CODING),
        ("HYDRA_AGENT_ENV=KEY=hunter2", Part.CODING),
        ("HYDRA_AGENT_ENV=TELEGRAM_BOT_TOKEN", Part.CODING),
        ("HYDRA_OWNER_IDS=@hunter2", Part.NOTHING),
        ("HYDRA_OWNER_ID=hunter2", Part.NOTHING),
        ("HYDRA_LOG_LEVEL=hunter2", Part.NOTHING),
    ],
)
def test_a_bad_setting_gets_one_message_with_its_name_and_not_its_value(load, line, part):
    (problem,) = load(line).problems
    assert problem.part is part
    assert problem.message.startswith(line.split("\n")[-1].split("=")[0])
    assert "hunter2" not in problem.message


def test_the_environment_beats_the_named_file_which_beats_the_home(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("HYDRA_CHAT_MODEL=home\nHYDRA_AGENT=home\nOPENCODE_PORT=1\n")
    named = tmp_path / "named"
    named.write_text(f"HYDRA_HOME={tmp_path}\nHYDRA_CHAT_MODEL=named\nHYDRA_AGENT=named\n")

    settings = load_settings({"HYDRA_CHAT_MODEL": "environment", "HYDRA_AGENT": " "}, named)
    assert (settings.chat_model, settings.agent) == ("environment", ("named",))
    assert settings.opencode_port == 1

    monkeypatch.chdir(tmp_path)
    assert load_settings({"HOME": str(tmp_path)}).chat_model == ""


def test_the_example_file_names_every_setting_and_sets_none(load):
    for file, text in settings_pages.render().items():
        assert file.read_text() == text
    example = settings_pages.EXAMPLE.read_text()
    assert set(re.findall(r"^(\w+)=$", example, re.MULTILINE)) == set(NAMES)
    assert load(example).problems == ()


async def test_a_bad_chat_setting_turns_off_only_chat_and_the_owner_hears_once(unstarted):
    unstarted.env["HYDRA_CHAT_BASE_URL"] = "localhost:11434"
    bot = await unstarted.start()
    await bot.owner.sees("HYDRA_CHAT_BASE_URL")
    await bot.restart()

    assert "HYDRA_CHAT_BASE_URL" in await bot.owner.says("hi")
    assert len(bot.owner.transcript) == 2


@pytest.mark.parametrize(
    ("line", "is_secret"),
    [
        ("POSTGRES_PASSWORD=postgres", False),
        ("DATABASE_URL=postgres://postgres:postgres@localhost/shop", False),
        ("RABBITMQ_PASSWORD=password123", False),
        ("SORT_KEY=created_at", False),
        ("PARTITION_KEY=customerAccountId", False),
        ("HYDRA_CHAT_API_KEY=lm-studio", False),
        ("SSH_KEY=/dev/null", False),
        ("DB_PASSWORD=Summer2024", True),
        ("DB_PASSWORD=correct-horse-battery", True),
        ("SMTP_PASSWORD=abcd efgh ijkl mnop", True),
        ("SMTP_PASSWORD=qzkxvwpmtr", True),
        ("SHOP_API_KEY=my-own-long-key", True),
        ("MAPS_KEY=AIzaSyD4k9Qw7", True),
        ("AWS_SECRET_ACCESS_KEY=/JalrXUtnFEMI/K7MDENG", True),
    ],
)
def test_a_common_word_is_no_secret(load, line, is_secret):
    assert (Redactor(load(line).secrets).clean(line) != line) == is_secret


@pytest.mark.parametrize("home", ["$HOME", "${HOME}"])
def test_a_path_may_start_with_a_variable(tmp_path, home):
    (file := tmp_path / "settings").write_text(f"HYDRA_HOME={home}/state\nHYDRA_WORKDIR={home}")
    settings = load_settings({"HOME": str(tmp_path)}, file)
    assert (settings.home, settings.workdir) == (tmp_path / "state", tmp_path)
    with pytest.raises(SettingsError, match="HOME, which is not set"):
        load_settings({}, file)


def test_what_was_stored_under_a_variables_name_still_opens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (old := tmp_path / "$HOME").mkdir()
    (old / "hydra.db").touch()
    settings = load_settings({"HOME": "/elsewhere", "HYDRA_HOME": "$HOME"})
    assert settings.home == old
    assert "move that folder" in settings.problems[0].message
