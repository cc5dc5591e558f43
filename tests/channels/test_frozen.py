from dataclasses import dataclass, field, replace
from itertools import product

import pytest

from hydra_channels.frozen import frozen
from hydra_gateway.base.settings import load_settings


def samples(decorate):
    @decorate
    class Link:
        label: str
        tags: tuple = ()
        token: str = field(default="", repr=False)
        seen: int = field(default=0, compare=False)

    @decorate
    class Named(Link):
        pass

    @decorate
    class Empty:
        pass

    link = Link("{0} 'é'", (Link("inner"),), "secret")
    changed = (replace(link, **each) for each in ({}, {"seen": 1}, {"token": ""}, {"label": ""}))
    return [link, *changed, Named(**vars(link)), Empty(), Empty(), tuple(vars(link).values())]


def test_it_compares_and_prints_as_a_frozen_dataclass_does():
    """Stored digests of sent messages are made from what is printed."""
    ours, theirs = samples(frozen), samples(dataclass(frozen=True))

    assert list(map(repr, ours)) == list(map(repr, theirs))
    assert [a == b for a, b in product(ours, ours)] == [a == b for a, b in product(theirs, theirs)]
    assert len(set(ours)) == len(set(theirs)) == 6


def test_classes_with_as_many_fields_each_take_their_own_names_and_defaults():
    @frozen
    class Point:
        x: int
        y: int = 2

    @frozen
    class Size:
        y: int = 3
        x: int = 4

    @frozen
    class Bag:
        size: int
        items: list = field(default_factory=list)

    assert [vars(Point(1)), vars(Point(y=5, x=6))] == [{"x": 1, "y": 2}, {"x": 6, "y": 5}]
    assert [vars(Size(1)), vars(replace(Size(), x=7))] == [{"y": 1, "x": 4}, {"y": 3, "x": 7}]
    assert Bag(1).items == [] and Bag(1).items is not Bag(1).items
    with pytest.raises(TypeError, match=r"Point.__init__.*'x'"):
        Point()


def test_a_field_without_a_default_may_not_follow_one_with():
    with pytest.raises(TypeError, match="'y'"):
        frozen(type("Point", (), {"__annotations__": {"x": int, "y": int}, "x": 1}))


def test_a_missing_field_is_refused():
    with pytest.raises(TypeError, match="label"):
        type(samples(frozen)[0])()


def test_a_class_that_holds_secrets_keeps_its_own_way_of_printing(tmp_path):
    settings = load_settings({"HOME": str(tmp_path), "HYDRA_CHAT_API_KEY": "sk-0123456789abcdef"})

    assert settings.chat_key == "sk-0123456789abcdef"
    assert settings.chat_key not in repr(settings)
