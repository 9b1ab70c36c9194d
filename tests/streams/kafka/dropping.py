"""`dropping HOW MARK ARGUMENTS...`: footfall, whose first fetch of requests goes astray.

With `rebalance` it arrives while Faust has stopped the flow, as it does in one. With `silently`
it just vanishes. The file MARK keeps that from happening twice.
"""

import asyncio
import sys
from pathlib import Path

from footfall.streams.kafka.faust_app import _Consumer
from footfall.tools.cli import main

if __name__ == "__main__":
    _, how, mark, *arguments = sys.argv
    original = _Consumer._getmany

    async def astray(consumer, **given):
        records = await original(consumer, **given)
        if Path(mark).exists() or not any(each.topic.endswith(".requests") for each in records):
            return records
        Path(mark).touch()
        if how == "silently":
            return {}
        consumer.stop_flow()
        asyncio.get_running_loop().call_later(1, consumer.resume_flow)
        return records

    _Consumer._getmany = astray
    main(arguments)
