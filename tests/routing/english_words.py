"""Rewrites the list of common English words: `python -m tests.routing.english_words FOLDER`."""

import re
import sys
import textwrap
from collections import Counter
from pathlib import Path

from hydra_gateway.features.schedule.prompt_words import ENGLISH_FILE
from tests.routing.public_text import Clones, english_conversations

_FEWEST_MESSAGES = 6

if __name__ == "__main__":
    counts = Counter(
        word
        for messages in english_conversations(Clones(Path(sys.argv[1])))
        for message in messages
        for word in set(re.findall(r"(?<!\S)[a-z]{2,}(?=[,.?!]?\s)", message))
    )
    words = sorted(word for word, count in counts.items() if count >= _FEWEST_MESSAGES)
    ENGLISH_FILE.write_text(textwrap.fill(" ".join(words), 100) + "\n")
