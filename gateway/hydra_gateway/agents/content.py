"""A prompt's text and files, as ACP's content blocks."""

import base64
from collections.abc import Sequence
from typing import Any

from acp.schema import ImageContentBlock, ResourceContentBlock, TextContentBlock

from hydra_gateway.files.receiving import SavedFile


def content_blocks(text: str, files: Sequence[SavedFile]) -> list[Any]:
    blocks: list[Any] = []
    for file in files:
        text += f"\n\nAttached: {file.name}, saved at {file.original or file.path}"
        if file.is_image:
            data = base64.b64encode(file.path.read_bytes()).decode()
            blocks.append(ImageContentBlock(type="image", data=data, mime_type=file.media_type))
        elif file.text is not None:  # A model's server may refuse a request with any other kind.
            link = {"name": file.name, "uri": file.path.as_uri(), "mime_type": "text/plain"}
            blocks.append(ResourceContentBlock.model_validate({"type": "resource_link", **link}))
    return [TextContentBlock(type="text", text=text), *blocks]
