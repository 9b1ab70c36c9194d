"""Requests that look for a way in."""

import re
from functools import lru_cache

import numpy as np

from footfall.models.columns import Column
from footfall.models.request import Requests
from footfall.models.resources import Resource

# An address is a scanner's once its probes weigh this much, whichever user agents made them.
HOSTILE = 2
# A person follows a dead link or two. This many, and little else, is a search too.
MANY_MISSING = 5

_SECRET = re.compile(
    r"(?:/|%2f)(?:\.|%2e)(?:env|git\b|svn|hg\b|aws|ssh|docker|npmrc|htpasswd|htaccess|ds_store"
    r"|vscode|bash_history|kube)|(?:\.\.|%2e%2e)(?:/|%2f)|/etc/passwd|/wp-config|/id_rsa"
    r"|/eval-stdin\.php|/(?:credentials|secrets?)\.(?:json|ya?ml)|\.(?:sql|bak|swp|tfstate)$",
    re.IGNORECASE,
)
# Some sites have these. Asking for one is a probe only where it is missing.
_DOOR = re.compile(
    r"/(?:wp-login|wp-admin|wp-includes/wlwmanifest|xmlrpc\.php|phpmyadmin|phpinfo|adminer"
    r"|administrator/|actuator/|boaform|hnap1|manager/html|server-status|_profiler|telescope/"
    r"|(?:shell|cmd|info|config|admin|setup|install|upload)\.(?:php|cgi|aspx?)$)",
    re.IGNORECASE,
)


def probe_weights(requests: Requests) -> Column:
    """Weigh each request as a probe. Most weigh 0.

    A link may lead anyone anywhere, and what the site really serves is no secret.
    """
    status = requests.status
    is_odd = ((status >= 300) | (requests.resource == Resource.OTHER)) & ~requests.is_implied
    rows = np.flatnonzero(is_odd & ~requests.referer.filled)
    weights = np.zeros(len(requests), np.int64)
    weights[rows] = list(map(_weight, requests.path[rows].tolist(), status[rows].tolist()))
    return weights


@lru_cache(1 << 12)
def _weight(path: str, status: int) -> int:
    if status < 300 and not path.startswith("/."):
        return 0
    if _SECRET.search(path):
        return HOSTILE
    return int(status == 404 and bool(_DOOR.search(path)))
