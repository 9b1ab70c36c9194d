"""Looking up who owns an address, in a MaxMind DB file with the fields of GeoLite2-ASN."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from footfall.models.addresses import owner_name
from footfall.models.errors import FootfallError
from footfall.models.settings import Section

if TYPE_CHECKING:
    from maxminddb import Reader

_NUMBER, _ORGANISATION = "autonomous_system_number", "autonomous_system_organization"


class NetworkSettings(Section, frozen=True):
    """The `[networks]` settings."""

    database: str = ""

    def __post_init__(self) -> None:
        if self.database:
            _open(self.database).close()  # fail at the start, not at a worker's first line


def owner_finder(settings: NetworkSettings) -> Callable[[str], str] | None:
    """Give a function from a client to its owner, which is "" if unknown."""
    if not settings.database:
        return None
    from maxminddb import InvalidDatabaseError

    reader = _open(settings.database)

    def owner_of(client: str) -> str:
        try:
            record = reader.get(client)
        except ValueError:  # a host name, or IPv6 in a file of IPv4
            return ""
        except InvalidDatabaseError as error:
            raise FootfallError(
                f"{settings.database} is damaged ({error}); fetch it again"
            ) from None
        if not (isinstance(record, dict) and isinstance(number := record.get(_NUMBER), int)):
            return ""
        return owner_name(number, str(record.get(_ORGANISATION, "")))

    return owner_of


@cache
def needs_db_ip_credit(settings: NetworkSettings) -> bool:
    """Tell whether the database is DB-IP's, whose licence requires a link beside its data."""
    if not settings.database:
        return False
    with _open(settings.database) as reader:
        return reader.metadata().database_type.startswith("DBIP")


def _open(path: str) -> "Reader":
    from maxminddb import InvalidDatabaseError, open_database  # slow to import

    try:
        reader = open_database(path)
        _, first = next(iter(reader), (None, None))
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except InvalidDatabaseError:
        raise ValueError(
            f"{path} is not a whole MaxMind DB file; give the unpacked .mmdb"
        ) from None
    if not (isinstance(first, dict) and _NUMBER in first):
        raise ValueError(f"{path} has no {_NUMBER}; give a database like GeoLite2-ASN")
    return reader
