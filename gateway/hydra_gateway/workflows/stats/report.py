"""The figures in words and as a chart. Import it on use, since it loads Pillow."""

from collections.abc import Iterator, Mapping

from hydra_channels.escapes import code
from hydra_gateway.base.text import counted, money
from hydra_gateway.features.budgets.chart import BLUE, GREEN, GREY, Panel, draw
from hydra_gateway.workflows.stats.figures import CHEAPER, Figures, Price

_MEASURED, _REPRICED = "all tiers,\nmeasured", "same tokens at\nstrong's price"


def in_words(tiers: Mapping[str, Figures], price: Price | None) -> Iterator[str]:
    total = sum(tiers.values(), Figures())
    for name, used in (*tiers.items(), *([("all", total)] if len(tiers) > 1 else ())):
        tokens = f"{used.tokens_in:,} tokens in and {used.tokens_out:,} out"
        tokens = _known(tokens, used.uncounted) if used.tokens else "tokens unknown"
        cost = _known(money(used.dollars), used.unpriced) if used.priced else "cost unknown"
        yield f"**{name.capitalize()}:** {counted(used.calls, 'call')}, {tokens}, {cost}."
    cheaper = sum((tiers[tier] for tier in CHEAPER if tier in tiers), Figures())
    tokens = f", with {cheaper.tokens / total.tokens:.0%} of the tokens" if total.tokens else ""
    delegated = _share(cheaper.calls, total.calls, "calls")
    yield f"**Delegated** to fast or standard: {delegated}{tokens}."
    each = [f"{tier} {f.accepted:,} of {f.drafts:,}" for tier, f in tiers.items() if f.drafts]
    accepted = f"{_share(total.accepted, total.drafts, 'drafts')}: {', '.join(each)}"
    yield f"**Accepted:** {accepted if each else 'no draft has been judged'}."
    yield f"**The same tokens at the strong tier's price:** {_repriced(total, price)}"


def as_chart(tiers: Mapping[str, Figures], price: Price | None) -> bytes:
    total = sum(tiers.values(), Figures())
    tokens = {name: {BLUE: each.tokens_in, GREEN: each.tokens_out} for name, each in tiers.items()}
    uncounted = [name for name, each in tiers.items() if each.uncounted]
    measured = {**tiers, _MEASURED: total}
    dollars = {name: {GREEN: each.dollars} for name, each in measured.items()}
    dollars[_REPRICED] = {GREY: price.of(total.tokens_in, total.tokens_out) if price else 0}
    unpriced = [name for name, each in measured.items() if each.unpriced]
    unpriced += [_REPRICED] if total.uncounted or not price else []
    panels = [
        Panel("Tokens (blue: in, green: out)", tokens, "{:,.0f}".format, unknown=uncounted),
        Panel("Dollars (green: measured, grey: calculated)", dollars, money, unknown=unpriced),
    ]
    if total.drafts:
        drafts = {
            f"{name}\n{each.accepted:,} accepted": {GREEN: each.accepted, GREY: each.rejected}
            for name, each in tiers.items()
            if each.drafts
        }
        panels.append(Panel("Drafts (green: accepted, grey: not)", drafts, "{:,.0f}".format))
    return draw(panels)


def _repriced(total: Figures, price: Price | None) -> str:
    if not price:
        return "unknown. OpenCode lists prices, and no run has yet seen one for that tier's model."
    if not total.tokens:
        return "unknown, since no tokens were reported."
    left_out = f" It leaves out {counted(total.uncounted, 'call')}." if total.uncounted else ""
    return (
        f"{money(price.of(total.tokens_in, total.tokens_out))}, by the list price of "
        f"{code(price.model)} (${price.dollars_in:g} in and ${price.dollars_out:g} out a million), "
        f"with no cache discount.{left_out} That model alone would have used other tokens."
    )


def _known(amount: str, unknown: int) -> str:
    return f"{amount} (unknown for {counted(unknown, 'call')})" if unknown else amount


def _share(part: int, whole: int, things: str) -> str:
    return f"{part:,} of {whole:,} {things} ({part / (whole or 1):.0%})"
