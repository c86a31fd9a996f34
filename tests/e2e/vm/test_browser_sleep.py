"""A real browser through fork, suspend and resume."""

from survival import sleep_and_wake

FORM = """<form method=post action=/order>
<input id=name name=name> <input id=item name=item> <button id=send>Send</button></form>"""


def test_half_filled_form_is_forked_suspended_and_resumed(carrel, browser_template, serve):
    site = serve({"/": FORM, "/order": "<h1>Thanks</h1>"})
    other = serve({"/": "<h1>Another site</h1>"}, host="other.example")
    spec = {"egress": [site.egress(), other.egress()],
            "trust": [{"origin": each.origin, "trusted": ["body"]} for each in (site, other)]}
    session = carrel.restore(browser_template, spec=spec)
    session.page("open", site.origin + "/")
    session.page("fill", "--selector", "#name", "Ada")

    fork, sleeper = session.fork(2, "--writable")
    sleeper.page("fill", "--selector", "#item", "lamp")
    sleep_and_wake(sleeper, spec)
    fork.page("fill", "--selector", "#item", "desk")
    session.page("fill", "--selector", "#item", "chair")
    for copy in (sleeper, fork, session):
        copy.page("click", "--selector", "#send")
    assert [request.form for request in site.requests if request.method == "POST"] == [
        {"name": "Ada", "item": item} for item in ("lamp", "desk", "chair")]

    # Another site needs a new renderer, which must start in a fork too.
    fork.page("open", other.origin + "/")
    assert "Another site" in fork.page("view").text
