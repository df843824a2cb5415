"""Keep requests for this machine and for a cluster's nodes away from the user's web proxy.

Such requests carry Ray's token, and a proxy could not deliver most of them anyway. Requests for
any other host still go through the proxy.
"""

import os
from collections.abc import Iterable
from urllib.request import getproxies, getproxies_environment

NODES_VARIABLE = "RAVEN_PLATFORM_NODES"  # a job's processes find their cluster's addresses here

# Not every client understands a range, so the usual addresses are also spelled out. At the last,
# an EC2 instance gets the credentials of its own role.
_THIS_MACHINE = ("localhost", "127.0.0.1", "127.0.0.0/8", "::1", "0.0.0.0", "169.254.169.254")


def bypass_proxies(hosts: Iterable[str] = ()) -> None:
    """Make this process and its children reach this machine, a job's nodes and `hosts` directly."""
    if not getproxies_environment():
        # On macOS, Python stops reading the system's proxies once no_proxy is set.
        os.environ.update({f"{scheme}_proxy": url for scheme, url in getproxies().items()})
    listed = [os.environ.get(name, "") for name in ("no_proxy", "NO_PROXY", NODES_VARIABLE)]
    entries = [each.strip() for each in ",".join([*listed, *_THIS_MACHINE, *hosts]).split(",")]
    # The wildcard works only when it stands alone.
    bypassed = "*" if "*" in entries else ",".join(dict.fromkeys(filter(None, entries)))
    os.environ.update(no_proxy=bypassed, NO_PROXY=bypassed)
