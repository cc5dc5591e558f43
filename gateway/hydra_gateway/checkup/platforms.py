"""The bots, and who owns them."""

from collections.abc import Collection

from hydra_channels.protocol import BadCredentials, Channel, ChannelError
from hydra_gateway.checkup.findings import Check, fault, note, ok
from hydra_gateway.identity import channel_of
from hydra_gateway.settings import Settings


async def check_owners(settings: Settings, channels: Collection[str]) -> Check:
    owned = {channel_of(owner) for owner in settings.owners} & set(channels)
    for name in channels:
        if name in owned:
            yield ok(f"HYDRA_OWNER_IDS names an owner on {name}.")
        else:  # An owner on one platform can let people in on another.
            yield (note if owned else fault)(
                f"Nobody owns the bot on {name}. Message it: it tells you the id to add to "
                "HYDRA_OWNER_IDS."
            )


async def check_channel(name: str, channel: Channel) -> Check:
    try:
        standing = await channel.check()
    except BadCredentials as refusal:
        yield fault(str(refusal))
        return
    except ChannelError as error:
        address = f"{name.upper()}_API_URL"
        yield fault(f"No usable answer: {error}. Check the network, and {address} if it is set.")
        return
    finally:
        await channel.close()
    yield ok(f"The bot is {standing.name}. {standing.link}")
    for message in standing.faults:
        yield fault(message)
    for message in standing.notes:
        yield note(message)
