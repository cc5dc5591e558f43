"""What a Discord message holds: its text, embeds, components, poll and files.

It works on the API's JSON, which is all that reading a thread gives.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import discord

from hydra_channels import source_text
from hydra_channels.protocol import Attachment
from hydra_channels.source_text import lines, linked, paragraphs

Json = Mapping[str, Any]

_COMPONENT_TEXTS = ("content", "label", "url", "proxy_url", "content_type")


def as_json(message: discord.Message | discord.MessageSnapshot) -> Json:
    fields: dict[str, Any] = {
        "content": message.content,
        "embeds": [each.to_dict() for each in message.embeds],
        "components": list(map(_component_json, getattr(message, "components", ()))),
        "attachments": [each.to_dict() for each in message.attachments],
        "sticker_items": [{"name": each.name} for each in message.stickers],
    }
    if isinstance(message, discord.Message):
        fields["message_snapshots"] = [{"message": as_json(s)} for s in message.message_snapshots]
        if poll := message.poll:
            answers = [{"poll_media": {"text": each.text}} for each in poll.answers]
            fields["poll"] = {"question": {"text": poll.question}, "answers": answers}
    return fields


def _component_json(part: object) -> Json:
    """The library's own `to_dict` is for sending, and leaves out Discord's copy of a file."""
    fields = {name: getattr(part, name, None) for name in _COMPONENT_TEXTS}
    for name, key in (("children", "components"), ("items", "items")):
        fields[key] = list(map(_component_json, getattr(part, name, ())))
    for name in ("accessory", "media"):
        fields[name] = (inner := getattr(part, name, None)) and _component_json(inner)
    return {name: value for name, value in fields.items() if value}


def words(message: Json) -> str:
    """All that a message says, with what it forwards."""
    return paragraphs(
        [
            message.get("content"),
            *map(_embed, _own_embeds(message)),
            lines(map(_component, message.get("components", ()))),
            poll(message),
            stickers(message),
            forwarded(message),
        ]
    )


def forwarded(message: Json) -> str:
    return paragraphs(map(words, _snapshots(message)))


def stickers(message: Json) -> str:
    return lines(f"[A sticker: {each['name']}]" for each in message.get("sticker_items", ()))


def poll(message: Json) -> str:
    if not (asked := message.get("poll")):
        return ""
    options = (each["poll_media"].get("text", "") for each in asked["answers"])
    return source_text.poll(asked["question"].get("text", ""), options)


def files(message: Json) -> tuple[Attachment, ...]:
    found = [
        Attachment(
            file["url"],
            file["filename"],
            (file.get("content_type") or "application/octet-stream").partition(";")[0],
            file["size"],
        )
        for file in message.get("attachments", ())
    ]
    # Only Discord's copy of a picture is fetched, never the address that its author gave.
    pictures = map(_picture, _own_embeds(message))
    for media in (*pictures, *_media(message.get("components", ()))):
        if address := media.get("proxy_url"):
            name = address.partition("?")[0].rpartition("/")[2]
            media_type = (media.get("content_type") or "image/png").partition(";")[0]
            found.append(Attachment(address, name, media_type))
    return (*found, *(file for each in _snapshots(message) for file in files(each)))


def _snapshots(message: Json) -> list[Json]:
    return [each["message"] for each in message.get("message_snapshots", ())]


def _own_embeds(message: Json) -> list[Json]:
    """Those that a bot wrote, without previews of addresses. One may be forwarded by itself."""
    embeds = message.get("embeds", ())
    written = [each for each in embeds if each.get("type", "rich") == "rich"]
    return written if written or message.get("content") else list(embeds)


def _picture(embed: Json) -> Json:
    """Beside words, a thumbnail is a logo."""
    is_all = embed.get("type") == "image" or not _embed(embed)
    return embed.get("image") or (is_all and embed.get("thumbnail")) or {}


def _embed(embed: Json) -> str:
    return lines(
        [
            embed.get("author", {}).get("name"),
            linked(embed.get("title", ""), embed.get("url")),
            embed.get("description"),
            *(f"{each['name']}: {each['value']}" for each in embed.get("fields", ())),
            embed.get("footer", {}).get("text"),
        ]
    )


def _component(component: Json) -> str:
    link = component.get("url") and linked(component.get("label", ""), component["url"])
    unfetched = (each.get("url") for each in _own_media(component) if not each.get("proxy_url"))
    return lines(
        [
            component.get("content"),
            link,
            *(f"[A file: {address}]" for address in unfetched),
            *map(_component, _children(component)),
        ]
    )


def _children(component: Json) -> list[Json]:
    return [*component.get("components", ()), *filter(None, [component.get("accessory")])]


def _own_media(component: Json) -> Iterator[Json]:
    for each in (component, *component.get("items", ())):
        yield from filter(None, (each.get("media"), each.get("file")))


def _media(components: list[Json]) -> Iterator[Json]:
    for component in components:
        yield from _own_media(component)
        yield from _media(_children(component))
