"""The access logs of AWS's Application and Classic Load Balancers."""

import re

from footfall.models.parsing.combined import QUOTED
from footfall.models.parsing.entries import Entry
from footfall.models.parsing.names import entry_of
from footfall.models.parsing.prefixes import PREFIX

# An Application Load Balancer starts with the kind of connection, which passes for a prefix.
_match = re.compile(
    rf"{PREFIX}(?P<time>\d{{4}}-\d\d-\d\dT[\d:.]{{8,18}}+Z) \S++ (?P<client>\S+):\d++ \S++ "
    r"(?P<timings>(?:[\d.-]++ ){3})(?P<status>\d{3}|-) \S++ \d++ (?P<size>\d++) "
    rf'"(?P<request>{QUOTED})" "(?P<user_agent>{QUOTED})"(?: [^\r]*+)?+\r*+\Z',
    re.ASCII,
).match
_ORIGIN = re.compile(r"(?<= )\w++://([^/ ]*+)", re.ASCII)


def read_balancer(text: str) -> Entry | None:
    if (match := _match(text)) is None:
        return None
    fields = match.groupdict()
    fields["status"] = fields["status"].replace("-", "0")  # nothing was answered
    if origin := _ORIGIN.search(request := fields["request"].rstrip()):
        fields["host"] = origin[1]
        fields["request"] = request[: origin.start()] + request[origin.end() :]
    if "-" not in (timings := fields["timings"]):  # -1 where no target answered
        fields |= {"seconds": timings, "upstream_seconds": timings.split()[1]}
    return entry_of(fields, escaped=True)
