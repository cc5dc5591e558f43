"""Recognising small talk, general questions and changes of topic."""

from hydra_gateway.core.routing.clauses import ParsedMessage, is_a


def is_small_talk(message: ParsedMessage) -> bool:
    """A greeting or thanks, with no request attached."""
    rest = [term for clause in message.clauses for term in clause]
    return (
        message.has("social")
        and len(rest) <= 2
        and not message.orders("edit_verb", "dev_verb", "question")
        and not any(
            is_a(term, "assent", "progress", "symptom", "technical", "software") for term in rest
        )
    )


def is_only_social(message: ParsedMessage) -> bool:
    return message.has("social") and not message.clauses


def changes_topic(message: ParsedMessage) -> bool:
    """Whether the message is unrelated to the work in hand."""
    if message.has("team", "repository", "dev_verb") or message.has_file or message.has_identifier:
        return False
    about_software = message.has("technical", "technology", "software")
    asks = message.orders("question", "general", "talk_verb")
    if message.has("everyday") and not about_software:
        # A bare noun may answer the agent's question, and "call it pizza" is an order.
        refers_back = message.has("reference") and not asks
        return not refers_back and (asks or len(message.terms) > 3) and not _edits(message)
    if message.has("reference", "progress") or message.points_at("technical"):
        return message.has("general") and not about_software and not message.has("reference")
    if message.has("general"):
        return not message.points_at("software")
    return asks and not about_software and len(message.terms) > 2 and not message.has("symptom")


def _edits(message: ParsedMessage) -> bool:
    return message.opens_with("edit_verb") and message.clauses[0][0].text not in ("write", "give")
