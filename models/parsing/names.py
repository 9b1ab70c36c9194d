"""The names that formats give their fields, and an entry made from fields."""

from collections.abc import Collection, Mapping

from footfall.models.parsing.entries import SIZE_DIGITS, Entry, UnusableLineError, add_details
from footfall.models.parsing.pages import PROTOCOL
from footfall.models.parsing.times import read_time

# For each field: nginx's variables, then the usual short forms. Earlier names are preferred.
FIELDS = {
    "time": "time_iso8601 time_local msec time timestamp ts datetime date start_time startutc "
    "strftime edgestarttimestamp edgeendtimestamp",
    "client": "remote_addr remote_ip client_ip clientip client_addr client remote_address "
    "remote_host ip addr remote source_ip clienthost",
    "user": "remote_user user username user_id",
    "request": "request request_line req",
    "method": "request_method method http_method verb requestmethod clientrequestmethod",
    "target": "request_uri url_original requestpath clientrequesturi",
    "path": "uri document_uri url path request_url request_path url_path clientrequestpath",
    "query": "args query_string query request_query url_query",
    "protocol": "server_protocol protocol proto request_protocol requestprotocol "
    "clientrequestprotocol",
    "status": "status status_code response_status response_code code response downstreamstatus "
    "edgeresponsestatus",
    "size": "body_bytes_sent bytes_sent bytes size body_bytes response_size response_bytes "
    "downstreamcontentsize edgeresponsebodybytes edgeresponsebytes",
    "referer": "http_referer http_referrer referer referrer ref request_referer "
    "clientrequestreferer",
    "user_agent": "http_user_agent user_agent useragent ua agent user_agent_original "
    "request_user_agent clientrequestuseragent",
    "host": "host http_host vhost server_name request_host domain requesthost clientrequesthost",
    "forwarded": "http_x_forwarded_for x_forwarded_for forwarded_for xff "
    "proxy_add_x_forwarded_for http_cf_connecting_ip http_x_real_ip",
    "purpose": "http_sec_purpose sec_purpose http_purpose purpose",
    "cookies": "http_cookie cookie cookies",
    "language": "http_accept_language accept_language request_accept_language",
    "fetch_site": "http_sec_fetch_site sec_fetch_site request_sec_fetch_site http_sec_fetch_mode "
    "sec_fetch_mode http_sec_fetch_dest sec_fetch_dest",
    "seconds": "request_time rt duration response_time",
    "upstream_seconds": "upstream_response_time urt upstream_time originduration "
    "originresponsedurationms",
}
BY_NAME = {
    name: (field, rank)
    for field, names in FIELDS.items()
    for rank, name in enumerate(names.split())
}


def lacking(fields: Collection[str]) -> list[str]:
    """The variables that a format with these fields needs and has not."""
    has_target = "target" in fields or "path" in fields
    needs = {
        "$remote_addr": "client" in fields,
        "$time_local (or $time_iso8601 or $msec)": "time" in fields,
        "$request (or $request_method and $request_uri)": "request" in fields
        or ("method" in fields and has_target),
        "$status": "status" in fields,
    }
    return [variable for variable, is_there in needs.items() if not is_there]


def entry_of(fields: Mapping[str, str], *, escaped: bool) -> Entry:
    """From fields that lack nothing."""
    get, size, status = fields.get, fields.get("size", "")[:SIZE_DIGITS], fields["status"]
    if len(status) > 3 or not is_number(status):
        raise UnusableLineError("format")
    entry = Entry(
        read_time(fields["time"]),
        fields["client"] or "-",
        get("user", ""),
        request_line(fields),
        int(status),
        int(size) if is_number(size) else 0,
        get("referer"),
        get("user_agent"),
        escaped=escaped,
    )
    add_details(entry, fields)
    return entry


def is_number(text: str) -> bool:
    return text.isascii() and text.isdigit()


def request_line(fields: Mapping[str, str]) -> str:
    request, method = fields.get("request"), fields.get("method", "")
    if request is not None and not (method and request.startswith("/")):
        return request
    target = request or fields.get("target") or fields.get("path", "")
    if (query := fields.get("query", "").removeprefix("?")) not in ("", "-") and "?" not in target:
        target = f"{target}?{query}"
    protocol = fields.get("protocol", "")
    return f"{method} {target} {protocol}" if PROTOCOL.fullmatch(protocol) else f"{method} {target}"
