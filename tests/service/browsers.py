"""Real browsers, and a real proxy, for the tests of the page."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.service.servers import wait_for

_QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
_QUIET_FIREFOX = {
    "network.dns.disabled": True,  # the tests ask only 127.0.0.1
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
}
_NGINX = """daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; {folders} server {{ listen 127.0.0.1:{port}; {location} }} }}"""


def program(*names):
    """The path of the first of some programs that is installed. Without one, the test is skipped."""
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]} on the PATH")


def launched(driver, name):
    if name == "chromium":
        return driver.chromium.launch(
            executable_path=program("chromium", "chromium-browser"), args=_QUIET_CHROMIUM
        )
    path = program("firefox-esr", "firefox")
    return driver.firefox.launch(
        channel="moz-firefox", executable_path=path, firefox_user_prefs=_QUIET_FIREFOX
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def proxied(upstream_port, folder):
    """Yield the address of a server behind nginx, set up as docs/serving.md says."""
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
    location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1].replace(":8000", f":{upstream_port}")
    folders = " ".join(
        f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    port = free_port()
    (folder / "nginx.conf").write_text(_NGINX.format(folders=folders, port=port, location=location))

    def listens():
        assert nginx.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    command = [program("nginx", "/usr/sbin/nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        try:
            wait_for(listens)
            yield f"http://127.0.0.1:{port}/nearkin/"
        finally:
            nginx.kill()
