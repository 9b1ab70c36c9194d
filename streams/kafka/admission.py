"""Refusing a worker whose settings would corrupt the cluster's results.

Each worker writes a digest of those settings into its client id, and reads the others' from their
consumer group. Nothing is stored, so a setting can be changed once all workers are stopped.
"""

import asyncio
import logging
import re
import time
from hashlib import blake2b
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError, for_code
from msgspec import json

from footfall.models.errors import FootfallError
from footfall.streams.settings import Settings, defaults, flattened

# What decides who a visitor is, what a page is, what a session holds, and what a rule counts.
SHARED = (
    "input.format",
    "proxies.",
    "pages.",
    "privacy.key",
    "sessions.mode",
    "sessions.timeout",
    "sessions.by_",
    "rules.shapes",
    "rules.keep_reloads",
    "rules.clusters.",
)
POLL_SECONDS = 0.2
# For a member to leave its group, or to be dropped once its session has timed out.
GRACE_SECONDS = 3

_NAME = "footfall"
_PART = re.compile(r"--([\w.]+)-(\w+)", re.ASCII)

log = logging.getLogger(__name__)


def client_id(settings: Settings) -> str:
    """Name a worker by its changed settings, as in `footfall--sessions.timeout-5d41402a`."""
    usual, ours = dict(defaults()), dict(flattened(settings))
    changed = {n: value for n, value in ours.items() if n.startswith(SHARED) and value != usual[n]}
    if "privacy.key" in changed:
        changed["privacy.key"] = settings.privacy.fingerprint
    return _NAME + "".join(f"--{name}-{_digest(value)}" for name, value in changed.items())


async def admit(options: dict[str, Any], settings: Settings, *, has_joined: bool) -> None:
    """Return once no worker in the group differs from this one, or else raise.

    One that differs may be dead and not yet timed out, so before joining this waits for that long.
    Two that start together see each other only after joining. Then one gives way at once, and the
    other waits just long enough for that, since it holds partitions meanwhile.
    """
    ours, kafka = client_id(settings), settings.kafka
    deadline = time.monotonic() + GRACE_SECONDS + (0 if has_joined else kafka.session_timeout)
    has_waited = has_joined
    admin = AIOKafkaAdminClient(**options)
    try:
        await admin.start()
        while others := await conflicts(admin, kafka.prefix, ours):
            theirs, problem = min(others)
            if time.monotonic() > deadline or (has_joined and _rank(ours) < _rank(theirs)):
                raise FootfallError(
                    f"{problem}, which would corrupt the results; give all workers the same "
                    "value, and stop them all before you change it"
                )
            if not has_waited:
                has_waited = True
                log.warning("%s; waiting to see if that one is gone", problem)
            await asyncio.sleep(POLL_SECONDS)
    finally:
        await admin.close()


async def conflicts(admin: AIOKafkaAdminClient, group: str, ours: str) -> list[tuple[str, str]]:
    """List the workers that differ: each one's client id, and a sentence on how."""
    while True:
        try:
            [response] = await admin.describe_consumer_groups([group])
            code, _, _, _, _, members, *_ = response.groups[0]
            if code:
                raise for_code(code)(group)
        except KafkaError as error:
            if not error.retriable:
                raise
            await asyncio.sleep(POLL_SECONDS)  # a new cluster has no coordinator yet
        else:
            return [
                (theirs, f"{_differences(ours, theirs)} than on the worker at {host.lstrip('/')}")
                for _, theirs, host, *_ in members
                if theirs.startswith(_NAME) and theirs != ours
            ]


def _rank(name: str) -> tuple[bool, str]:
    """Order two workers: the lower gives way. One that hides addresses is safer to keep."""
    return "--privacy.key-" in name, name


def _differences(ours: str, theirs: str) -> str:
    names = sorted({name for name, _ in set(_PART.findall(ours)) ^ set(_PART.findall(theirs))})
    return f"{' and '.join(names)} {'is' if len(names) == 1 else 'are'} set otherwise here"


def _digest(value: object) -> str:
    return blake2b(json.encode(value, order="sorted"), digest_size=4).hexdigest()
