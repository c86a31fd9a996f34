"""A person at the watch page, in a Chromium of their own; and one at the control socket."""

import json
import shutil
import subprocess
from contextlib import contextmanager

from support.common import BUILD

from .peers import NODE, PEERS
from .waiting import scaled, wait_until


class Person:
    def __init__(self):
        self.browser = subprocess.Popen(
            [NODE, PEERS / "person.cjs", shutil.which("chromium-headless-shell"),
             str(scaled(20_000))], env={"NODE_PATH": str(BUILD / "node_modules")},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, script):
        """The value that the script returns. It has Playwright's `page` and `context`."""
        print(json.dumps(script), file=self.browser.stdin, flush=True)
        answer = json.loads(self.browser.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["value"]

    def do(self, method, *args):
        """Calls a method of the page, such as "keyboard.type"."""
        self.run(f"await page.{method}(...{json.dumps(args)})")

    def evaluate(self, expression):
        return self.run(f"return page.evaluate({json.dumps(expression)})")

    def sees(self, selector, text):
        """Waits until that element shows the text."""
        self.run(f"await page.locator({json.dumps(selector)})"
                 f".filter({{hasText: {json.dumps(text)}}}).first().waitFor()")

    def take_over(self):
        self.do("waitForSelector", "#screen")
        self.do("click", "#take")
        self.sees("#forks", "a person has control")

    def click_at(self, x, y):
        """Clicks the picture where it shows that point of a viewport of 1280 by 800."""
        box = self.run("return page.locator('#screen').boundingBox()")
        scale = min(box["width"] / 1280, box["height"] / 800)
        self.do("mouse.click", box["x"] + box["width"] / 2 + (x - 640) * scale,
                box["y"] + box["height"] / 2 + (y - 400) * scale)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.browser.communicate(timeout=scaled(30))


@contextmanager
def takeover(session, **params):
    """Gives a function that sends one input, and hands back at the end."""
    with session.control() as control:
        def send(kind, expect="ok", **more):
            assert control.call("takeover.input", kind=kind, **more) == {"status": expect}

        control_ends = control.send("takeover", **params)
        wait_until(lambda: session.inspect()["control"], "the person has control")
        yield send
        control.call("takeover.end")
        assert control.result(control_ends) == {"status": "ok"}


def click(send, x, y):
    send("down", x=x, y=y)
    send("up", x=x, y=y)
