import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.store.database import Database
from hydra_gateway.features.memory.search import Search
from tests.rig.model import Reply
from tests.support.groups import in_group

FOUND_BY = {
    "run copilot-login first": ["copilot-login", "LOGIN", "“copilot login”"],
    "what's the time": ["what's", "what’s"],
    "我们明天去东京开会": ["东京", "明天 开会", "京"],
    "来週Pythonのテストを書く": ["テスト", "python"],
    "서울에서 만나요": ["서울"],
    "expired coupons at the café": ["coupon", "cafe", "expire*"],
    "this AND NOT that: NEAR(x)": ["AND NOT", "NEAR(x)", 'that:"'],
}


async def test_words_are_found_as_people_type_them(bot, model):
    model.script = lambda request: Reply("fine")
    for message in FOUND_BY:
        await bot.owner.says(f"/fast {message}")
    await bot.owner.says("/new")

    for message, queries in FOUND_BY.items():
        for query in queries:
            found = await bot.owner.says(f"/search {query}")
            assert [each for each in FOUND_BY if each in found] == [message], query
    for query in ("京东", '"login copilot"', "coupon time"):
        assert "Nothing here" in await bot.owner.says(f"/search {query}")
    assert "Give me a word" in await bot.owner.says("/search ???")
    assert "up to 12 words" in await bot.owner.says("/search " + "a " * 13)


@pytest.mark.slow
async def test_notes_come_first_and_then_the_newest_with_the_words_in_view(bot, model):
    model.script = lambda request: Reply("padding " * 100 + "the kettle is on")
    await bot.owner.says("/remember descale the kettle")
    for number in range(9):
        await bot.owner.says(f"/fast question {number}")
    model.script = lambda request: Reply(status=404)
    await bot.owner.says("/fast a kettle that failed")

    entries = (await bot.owner.says("/search kettle")).split("\n\n")

    assert entries[0].endswith("descale the kettle")
    assert "question 8" in entries[1]
    assert entries[1].endswith("the kettle is on")
    assert entries[8:] == ["There are more. Add a word to narrow it down."]


async def test_a_search_sees_one_conversation(team):
    await team.owner.says("/fast apple of the owner")
    await team.friend.says("/remember apple of the friend")
    await in_group(team.friend, "/fast apple of the group")

    in_the_group = (await in_group(team.owner, "/search apple")).text
    answers = (await team.owner.says("/search apple"), await team.friend.says("/search apple"))

    for answer, own in zip((*answers, in_the_group), ("owner", "friend", "group"), strict=True):
        assert [each for each in ("owner", "friend", "group") if each in answer] == [own]


def test_nothing_that_is_typed_is_taken_for_syntax(tmp_path):
    database = Database(tmp_path / "hydra.db")

    @given(st.text("ab\"'“”():*^-+{} \0\n东") | st.text())
    def search(words):
        try:
            assert Search(database).find("telegram:1", words, 5) == []
        except TurnError as refusal:
            assert "word" in str(refusal)

    search()
    database.close()
