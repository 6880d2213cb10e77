"""A real Chromium with no window, driven through its DevTools pipe."""

import base64
import contextlib
import itertools
import json
import os
import subprocess

_KEY_CODES = {"Tab": 9, "Enter": 13, "ArrowDown": 40}
"""Of the keys that the browser itself acts on."""


class Browser:
    def __init__(self, process):
        self._process, self._ids, self._unread = process, itertools.count(1), b""
        self._session, self.events = None, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params}
        request |= {"sessionId": self._session} if self._session else {}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._read()).get("id") != request["id"]:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _read(self):
        while b"\0" not in self._unread:
            data = self._process.stdout.read1()
            assert data, "Chromium has ended"
            self._unread += data
        message, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def heard(self, method):
        """The parameters of each such event since the page was opened."""
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, scheme="light", size=(1280, 720), fragment=""):
        """Loads the page anew, even if only its fragment differs from that of the last."""
        self._load("Page.navigate", url="about:blank")
        self.resize(*size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        self._load("Page.navigate", url=path.absolute().as_uri() + fragment)

    def reload(self):
        self._load("Page.reload")

    def back(self):
        self.value("new Promise((done) => (addEventListener('popstate', done), history.back()))")

    def _load(self, method, **params):
        self.events.clear()
        self.call(method, **params)
        while not self.heard("Page.loadEventFired"):
            self._read()

    def value(self, expression):
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return [text.strip() for text in self.value(f"{found}.map((each) => each.textContent)")]

    def click(self, selector):
        self.value(f"document.querySelector({json.dumps(selector)}).click()")

    def press(self, *keys):
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            code = {"windowsVirtualKeyCode": _KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, **code)

    def drag(self, first, last):
        """With the mouse, from the start of one element to the end of another."""
        start, end = (
            self.value(
                f"document.querySelector({json.dumps(each)}).getBoundingClientRect().toJSON()"
            )
            for each in (first, last)
        )
        for kind, x, y in (
            ("mousePressed", start["left"] + 2, start["top"] + 4),
            ("mouseMoved", end["right"] - 2, end["bottom"] - 4),
            ("mouseReleased", end["right"] - 2, end["bottom"] - 4),
        ):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def pasted(self):
        """What the clipboard holds, as a text box receives it."""
        self.value("document.body.appendChild(document.createElement('textarea')).focus()")
        self.call("Input.dispatchKeyEvent", type="keyDown", commands=["paste"])
        return self.value("((box) => (box.remove(), box.value))(document.activeElement)")

    def copy(self):
        self.call("Input.dispatchKeyEvent", type="keyDown", commands=["copy"])

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


@contextlib.contextmanager
def chromium(program, profile_folder):
    flags = ["--headless", "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe"]
    flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    flags += ["--disable-quic", "--no-first-run", f"--user-data-dir={profile_folder}"]
    # Chromium refuses to run its sandbox as root.
    if os.getuid() == 0:
        flags.append("--no-sandbox")
    # It reads commands on descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        # Closing the pipe ends it.
        yield Browser(process)
