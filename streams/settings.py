"""Settings: a TOML file, then `FOOTFALL_SECTION_KEY` variables, then flags; the last wins."""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from threading import Event
from typing import Any, Literal, get_args, get_origin, get_type_hints

import msgspec
from msgspec.structs import fields, replace

from footfall.models.addresses import HASHED, is_loopback
from footfall.models.defence.settings import ChallengeSettings, ExportSettings
from footfall.models.errors import FootfallError
from footfall.models.links.settings import AntSettings, LinkSettings, PrefetchSettings
from footfall.models.parsing.clients import PrivacySettings, ProxySettings, hashed
from footfall.models.parsing.formats import format_of
from footfall.models.parsing.pages import PageSettings
from footfall.models.prediction.profiles import Clusters
from footfall.models.prediction.settings import PAPER, RuleSettings
from footfall.models.robots.lists import ListSettings
from footfall.models.robots.model import RobotSettings
from footfall.models.sessions.settings import SessionSettings
from footfall.models.settings import Positive, Section
from footfall.models.traffic.spikes import AlertSettings
from footfall.streams.identities import CrawlerSettings
from footfall.streams.kafka.settings import KafkaSettings
from footfall.streams.network_database import NetworkSettings

VARIABLE_PREFIX = "FOOTFALL_"


class SettingsError(FootfallError):
    """A setting is unknown or has a bad value."""


class InputSettings(Section, frozen=True):
    """The `[input]` settings: how logs are read."""

    batch_bytes: Positive = 4 * 1024 * 1024
    format: str = ""

    def __post_init__(self) -> None:
        if self.format:
            format_of(self.format)


OutputName = Literal["sessions", "predictions", "verdicts", "alerts", "rejects"]


class OutputSettings(Section, frozen=True):
    """The `[outputs]` settings: which records are written."""

    records: tuple[OutputName, ...] = get_args(OutputName)


class ArchiveSettings(Section, frozen=True):
    """The `[archive]` settings: its retention."""

    retention_days: Positive = 30
    most_bytes: Positive = 4 << 30  # a month of 80 requests a second


class ReportSettings(Section, frozen=True):
    """The `[report]` settings."""

    robots_txt: str = ""  # a file

    def __post_init__(self) -> None:
        self.read_robots_txt()

    def read_robots_txt(self) -> str | None:
        if not self.robots_txt:
            return None
        try:
            text = Path(self.robots_txt).read_text("utf-8-sig", "replace")
        except OSError as error:
            raise ValueError(f"cannot read {self.robots_txt}: {error.strerror}") from None
        if "\0" in text:
            raise ValueError(f"{self.robots_txt} is not plain text in UTF-8, as a robots.txt is")
        return text


class HttpSettings(Section, frozen=True):
    """The `[http]` settings: who may reach the server."""

    bind: str = "127.0.0.1"
    token: str = ""

    def __post_init__(self) -> None:
        if not (self.token or is_loopback(self.bind)):
            raise ValueError(f"anybody could read the traffic at {self.bind}; set http.token too")


class Settings(Section, frozen=True):
    """All settings, with a field for each TOML table."""

    input: InputSettings = InputSettings()
    outputs: OutputSettings = OutputSettings()
    archive: ArchiveSettings = ArchiveSettings()
    proxies: ProxySettings = ProxySettings()
    pages: PageSettings = PageSettings()
    privacy: PrivacySettings = PrivacySettings()
    sessions: SessionSettings = SessionSettings()
    rules: RuleSettings = RuleSettings()
    robots: RobotSettings = RobotSettings()
    lists: ListSettings = ListSettings()
    crawlers: CrawlerSettings = CrawlerSettings()
    networks: NetworkSettings = NetworkSettings()
    alerts: AlertSettings = AlertSettings()
    links: LinkSettings = LinkSettings()
    ants: AntSettings = AntSettings()
    export: ExportSettings = ExportSettings()
    challenge: ChallengeSettings = ChallengeSettings()
    prefetch: PrefetchSettings = PrefetchSettings()
    kafka: KafkaSettings = KafkaSettings()
    report: ReportSettings = ReportSettings()
    http: HttpSettings = HttpSettings()

    def __post_init__(self) -> None:
        networks = self.lists.allow.networks or self.lists.deny.networks
        if self.privacy.key and (networks or self.crawlers.needs_addresses):
            raise ValueError(
                "lists of networks and the checking of crawlers need real addresses, which "
                "privacy.key replaces; remove one or the other"
            )

    def recorded(self, client: str) -> str:
        """Give a client as the records name it: its pseudonym, if privacy.key is set."""
        if not self.privacy.key or client.endswith(HASHED):
            return client
        return hashed(client, self.privacy, Clusters(self.rules.clusters))


def defaults() -> Iterator[tuple[str, object]]:
    """List every setting's dotted name and its default."""
    return flattened(Settings())


def flattened(section: msgspec.Struct, prefix: str = "") -> Iterator[tuple[str, object]]:
    """List every setting's dotted name and its value."""
    for field in fields(section):
        value = getattr(section, field.name)
        if isinstance(value, msgspec.Struct):
            yield from flattened(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, value


def load_settings(
    file: Path | None, environment: Mapping[str, str], assignments: Iterable[str]
) -> Settings:
    """Load and validate the settings. Each of `assignments` is `section.key=value`."""
    known = dict(defaults())
    tree = _read(file) if file else {}
    by_variable = _variables(known)
    sections = tuple(f"{VARIABLE_PREFIX}{field.name.upper()}_" for field in fields(Settings))
    given = [
        (by_variable[_checked_name(variable, by_variable)], text)
        for variable, text in environment.items()
        if variable.startswith(sections)
    ]
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise SettingsError(f"{assignment!r} has no value; write section.key=value")
        given.append((_checked_name(name.strip(), known), text.strip()))
    for name, text in given:
        _assign(tree, name, text if isinstance(known[name], str) else _parse_value(name, text))
    if isinstance(rules := tree.get("rules"), dict) and rules.get("preset") == "paper":
        tree["rules"] = PAPER | rules
    try:
        return msgspec.convert(tree, Settings)
    except msgspec.ValidationError as error:
        message = str(error).replace("`$.", "`")
        raise SettingsError(f"bad setting: {message}{_choices(message)}") from None


def misspelt_variables(environment: Iterable[str]) -> Iterator[tuple[str, str]]:
    """List the ignored variables that resemble a setting's, each with the one it resembles.

    They are no error, since Kubernetes sets some with this prefix for a service of our name.
    """
    names = {each.removeprefix(VARIABLE_PREFIX) for each in _variables(dict(defaults()))}
    for variable in environment:
        own = variable.removeprefix(VARIABLE_PREFIX)
        if own != variable and own not in names:
            for near in get_close_matches(own, names, 1, cutoff=0.8):
                yield variable, VARIABLE_PREFIX + near


def _variables(names: Iterable[str]) -> dict[str, str]:
    return {VARIABLE_PREFIX + name.upper().replace(".", "_"): name for name in names}


def _choices(message: str) -> str:
    """List the valid choices for an enum error, which msgspec's message lacks."""
    if not message.startswith("Invalid enum value"):
        return ""
    kind: Any = Settings
    for name in re.findall(r"\w+", message.split("`")[-2].partition("[")[0]):
        kind = get_type_hints(kind)[name]
    if get_origin(kind) is not Literal:  # a list or a table of them
        kind = get_args(kind)[get_origin(kind) is dict and "`key`" not in message]
    return f"; choose from {', '.join(get_args(kind))}"


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(f"{file} cannot be read as TOML in UTF-8: {error}") from None


def _checked_name(name: str, names: Iterable[str]) -> str:
    if name not in names:
        hints = "".join(f"; did you mean {near}?" for near in get_close_matches(name, names, 1))
        raise SettingsError(f"there is no setting {name}{hints}")
    return name


def _parse_value(name: str, text: str) -> object:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        raise SettingsError(
            f'{name}: {text!r} is not a TOML value, such as 60, true or ["a", "b"]'
        ) from None


def _assign(tree: dict[str, Any], name: str, value: object) -> None:
    *sections, key = name.split(".")
    for section in sections:
        tree = tree.setdefault(section, {})
        if not isinstance(tree, dict):
            raise SettingsError(f"bad setting: `{section}` must be a table, written [{section}]")
    tree[key] = value


class Reloader:
    """Reloads the settings on request. Any thread may set `requested`; the runner polls."""

    def __init__(
        self, load: Callable[[], Settings], tell: Callable[[str], None], warn: Callable[[str], None]
    ) -> None:
        self.requested = Event()
        self._load, self._tell, self._warn = load, tell, warn

    def reloaded(self, old: Settings) -> Settings | None:
        """Give `old` with the new lists, policy and range files, if a reload is due and works."""
        if not self.requested.is_set():
            return None
        self.requested.clear()
        try:
            given = self._load()
            crawlers = replace(old.crawlers, ranges=given.crawlers.ranges)
            sections = {name: getattr(given, name) for name in ("lists", "export", "challenge")}
            new = replace(old, crawlers=crawlers, **sections)
        except (FootfallError, ValueError) as error:
            self._warn(f"the settings stay as they were: {error}")
            return None
        taken = dict(flattened(new))
        if waiting := [name for name, value in flattened(given) if value != taken[name]]:
            self._warn(f"only a restart changes {', '.join(waiting)}")
        self._tell("Reloaded the lists, the policy and the range files")
        return new
