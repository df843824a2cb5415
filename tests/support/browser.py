"""Start `platform ui`, and save the pages at its links as Chromium shows them after loading.

    python browser.py LABEL=TEXT...

It writes LABEL.html for each link of that label, once the page holds the text or its time is up.
Run it only where loopback is the whole network.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

CHROMIUM = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run"]
CHROMIUM += ["--disable-background-networking", "--disable-component-update", "--log-level=3"]
CHROMIUM += ["--window-size=1920,1400", "--dump-dom"]
# On the page's clock, which stands still while a request is open but not while a chart is drawn.
MILLISECONDS = (15_000, 60_000, 120_000, 240_000)


def is_up():
    with suppress(OSError), urllib.request.urlopen("http://127.0.0.1:5000/health"):
        return True
    return False


if __name__ == "__main__":
    with Path("ui.log").open("w") as log:
        command = [sys.executable, "-P", "-m", "raven_platform", "ui", "--local"]
        server = subprocess.Popen(command, stdout=log)
    while not is_up():
        assert server.poll() is None
        time.sleep(0.5)
    links = dict(re.findall(r"^(\w+) +(http\S+)$", Path("ui.log").read_text(), re.MULTILINE))
    # A network namespace does not keep Chromium from the desktop's message buses.
    os.environ.update(DBUS_SYSTEM_BUS_ADDRESS="disabled:", DBUS_SESSION_BUS_ADDRESS="disabled:")
    for label, awaited in (each.split("=", 1) for each in sys.argv[1:]):
        for budget in MILLISECONDS:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
                own = [f"--virtual-time-budget={budget}", f"--user-data-dir={profile}"]
                page = subprocess.check_output([*CHROMIUM, *own, links[label]])
            if awaited.encode() in page:
                break
        Path(f"{label}.html").write_bytes(page)
