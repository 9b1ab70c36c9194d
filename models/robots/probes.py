"""Probes: requests for secret files, and for admin pages that are not there."""

import re
from functools import lru_cache

import numpy as np

from footfall.models.columns import Column
from footfall.models.request import Requests
from footfall.models.resources import Resource

# An address is a scanner's once its probes weigh this much, whichever user agents made them.
HOSTILE = 2
# A person follows a dead link or two. MANY_MISSING and little else is a scan, and SEARCH_MISSES
# is enough to act on.
MANY_MISSING, SEARCH_MISSES = 5, 30
# A link may lead anyone to such a path, so with a referer it takes this many.
MANY_SECRETS = 3

_SECRET = re.compile(
    r"(?:/|%2f)(?:\.|%2e)(?:env|git\b(?!/objects/)|svn|hg\b|aws|ssh|docker|npmrc|htpasswd|htaccess|ds_store"
    r"|vscode|bash_history|kube)|(?:\.\.|%2e%2e)(?:/|%2f)|/etc/passwd|/wp-config|/id_rsa"
    r"|/eval-stdin\.php|/(?:credentials|secrets?)\.(?:json|ya?ml)|\.tfstate$",
    re.IGNORECASE,
)
# Some sites have these. Asking for one is a probe only where it is missing.
_ADMIN = re.compile(
    r"/(?:wp-login|wp-admin|wp-includes/wlwmanifest|xmlrpc\.php|phpmyadmin|phpinfo|adminer"
    r"|administrator/|actuator/|boaform|hnap1|manager/html|server-status|_profiler|telescope/"
    r"|(?:shell|cmd|info|config|admin|setup|install|upload)\.(?:php|cgi|aspx?)$)"
    r"|\.(?:sql|bak|swp)$",
    re.IGNORECASE,
)


def probe_weights(r: Requests) -> Column:
    """Weigh each request as a probe, whatever its referer. Most weigh 0.

    What the site really serves is no secret, and what another site's page asks for is not the
    visitor's doing.
    """
    is_odd = ((r.status >= 300) & (r.status != 304)) | (r.resource == Resource.OTHER)
    rows = np.flatnonzero(is_odd & ~r.is_implied & ~r.is_cross_site)
    is_secret, is_hidden, is_admin = r.path[rows].table(_traits, bool, bool, bool)
    weights, status = np.zeros(len(r), np.int64), r.status[rows]
    is_secret &= is_hidden | (status >= 300)
    weights[rows] = np.where(is_secret, HOSTILE, is_admin & (status == 404))
    return weights


@lru_cache(1 << 14)
def _traits(path: str) -> tuple[bool, bool, bool]:
    return bool(_SECRET.search(path)), path.startswith("/."), bool(_ADMIN.search(path))
