"""Rewrites the lists of common English words: `python -m tests.routing.english_words FOLDER`.

A verb is a word that often follows "to", and a noun or adjective one that often follows "the".
"""

import re
import sys
import textwrap
from collections import Counter
from itertools import pairwise
from pathlib import Path

from hydra_gateway.features.schedule.prompt_words import ENGLISH_FILE
from tests.routing.parsers import Clones, english_conversations

_NO_ADVERB = re.compile(r"[a-z]{3,}(?<!ly)|family|\w+ply")
_ALSO = ("standup", "triage", "backup", "briefing", "digest", "recap")  # Rare there, common here.


def following(leads: str, pairs: Counter[tuple[str, str]], share: float, fewest: int) -> str:
    led, used = Counter[str](), Counter[str]()
    for (before, word), count in pairs.items():
        used[word] += count
        led[word] += count * (before in leads.split())
    words = (word for word, count in led.items() if count >= max(fewest, share * used[word]))
    common = sorted({*filter(_NO_ADVERB.fullmatch, words), *_ALSO})
    return textwrap.fill(" ".join(w for w in common if w[-1] != "s" or w[:-1] not in common), 100)


if __name__ == "__main__":
    pairs = Counter(
        pair
        for messages in english_conversations(Clones(Path(sys.argv[1])))
        for message in messages
        for pair in set(pairwise(re.findall(r"[\w'-]+|[,.?!]", message)))
    )
    verbs = following("to can will should please", pairs, 0.15, 4)
    things = following("the The a an my your their of", pairs, 0.1, 5)
    ENGLISH_FILE.write_text(f"{verbs}\n\n{things}\n")
