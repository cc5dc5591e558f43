"""Recognising a request to be reminded, or to have something remembered.

Such a request often reads like coding ("remind me to fix the test"). It goes to the chat model,
which has the tools for it. In a language not listed here the router is seldom sure of code.
"""

import re

_OPENING = 160
_REMIND = re.compile(
    r"\b(?:remind (?:me|us)|(?:ping|nudge|wake|alert|notify) me (?:up )?(?:in|at|on|to\w+|every)"
    r"|(?:set|create|add|make|schedule) (?:up |me )?(?:an? )?(?:\w+ )?(?:reminder|alarm|timer)"
    r" (?:for|at|in|on|to|every|tomorrow)|let me forget|my reminders?\b(?! app)"
    r"|be reminded|me a heads.up|fai(?:s|tes)[- ]moi penser|yaad dila|primink|recorda.m\b"
    r"|^\W?remind(?:er|me)?\b|\breminder:|\b(?:i|me)\b.{0,20}\ban? (?:reminder|nudge|ping)\b"
    r"|(?:message|text|dm|tell|poke|bug) me (?:at \d|in \d+ ?(?:min|hour|day|[mh]\b)"
    r"|(?:tomorrow|tonight|later) )"
    r"|erinn?ere? (?:mich|uns)|mich\b.{0,80}\berinnern|recu[eé]rda(?:me|nos)|recordarme|av[ií]same"
    r"|rappell?e[sz]?[- ](?:moi|nous)|me rappeler|ricorda(?:mi|rmi|ci)|lembr[ae]r?-me|me lembr[ae]"
    r"|herinner (?:me|mij|ons)|przypomnij|připomeň|pripomeň|påminn? (?:mig|meg)|mind mig|minn meg"
    r"|muistuta|emlékeztess|aminte[sșş]te-mi|reaminte|hatırlat|ingatkan|nhắc (?:tôi|mình|em|anh)"
    r"|nikumbushe|напомни|напомня|нагадай|подсети|podsjeti|[υθ][πύυ]\w*μι[σζ])"
    r"|提醒我|提醒一下|叫我|リマインドして|思い出させて|知らせて|\d[시분].{0,40}알려\s?줘|리마인드"
    r"|ذكرني|ذكّرني|یادم بنداز|یادآوری کن|תזכיר|הזכר לי|याद दिला|মনে করিয়ে|เตือน(?:ฉัน|ผม|ด้วย)"
)
_REMEMBER = re.compile(
    r"(?:^|[,.;:] |\b(?:please|you|bitte|por favor|and|also|fyi) )\W{0,3}"
    r"(?:remember\b(?! me\b)|(?:keep|bear) in mind|(?:make|take) a note|note to self|note down"
    r"|memori[sz]e|don.?t forget that|for (?:the )?future\b|note that (?:i|we|my|our)\b"
    r"|merke? dir|denk daran|recuerda|acuérdate"
    r"|souviens-toi|retiens|rappelle-toi|ricorda(?:ti)?\b|lembr[ae](?:-se)?\b|onthoud|zapamiętaj"
    r"|pamiętaj|(?:za)?pamatuj|kom ihåg|husk\b|muista\b|jegyezd meg|ține minte|unutma"
    r"|ingat(?:lah)?\b|(?:hãy )?(?:ghi )?nhớ|запомни|запам.ятай|помни|θυμήσου|تذكر|תזכור|זכור)"
    r"|记住|記住|别忘了|別忘了|记一下|覚えて|기억해|aklında tut|hatırla\b|याद रख|یادت باش|จำไว้"
)
_FOR_LATER = re.compile(
    r"^(?:please )?(?:schedule\b|from now on|going forward|(?:save|note) (?:this|that):)"
    r"|(?:^(?:please )?|^run\b.*)\b(?:every|each) (?:\w+ )?(?:\w*day|morning|evening|night|week"
    r"|month|hour|minute)s?\b|^(?:daily|nightly) at \d"
    r"|^(?:next|on|this) (?:\w+day|week|month)\b"
)
# Languages have many ways to ask for a reminder, and few to name an hour or tomorrow.
_A_TIME = re.compile(
    r"(?<![\w:.])\d\d?(?:[:.h]\d\d)? ?(?:[ap]\.?m\b|uhr|uur|h\b|heures|baje|बजे|giờ|час)"
    r"|\b(?:at|um|om|a las|à|às|alle|kl\.?|klo|saat|pukul|jam|в|о) \d\d?(?:[:.h]\d\d)?"
    r"(?![\w%:.-]| ?(?:px|%))|\d[点點時시]|الساعة \d"
    r"|\b(?:in|en|dans|em|tra|fra|over|om|za|через) (?:\d+|an?|half an|einer|una?e?) ?"
    r"(?:min|hour|stund|hora|heure|or[ae]\b|uur|timm|godz|час|мин|h\b)"
    r"|[分間间时]钟?[后後]|[분간] ?[후뒤]"
    r"|\b(?:tomorrow|tonight|morgen|mañana|demain|demà|domani|amanhã|jutro|zítra|zajtra|sutra"
    r"|imorgon|huomenna|holnap|mâine|rytoj|yarın|besok|bukas|kesho|ngày mai|завтра|утре|αύριο"
    r"|غدا|מחר)\b|明天|明日|明早|今晚|每天|毎日|毎朝|내일|매일|فردا|พรุ่งนี้"
)


def asks_for_later(text: str) -> bool:
    """Whether it may be a task to schedule or a standing rule, and not work to begin now."""
    return bool(_FOR_LATER.search(_opening(text))) or names_a_time(text)


def names_a_time(text: str) -> bool:
    """In a longer message, a time is part of a report or a paste."""
    return len(text) <= _OPENING and bool(_A_TIME.search(text.lower()))


def asks_for_a_reminder(text: str) -> bool:
    return bool(_REMIND.search(_opening(text)))


def asks_for_a_note(text: str, *, while_coding: bool) -> bool:
    """While coding, "remember to update the docs" is for the agent."""
    opening = _opening(text)
    return bool(_REMEMBER.search(opening)) and not (while_coding and "remember to" in opening)


def _opening(text: str) -> str:
    return text[:_OPENING].lower()
