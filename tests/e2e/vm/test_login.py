"""A browser logs in to a real site, and never holds the password or the login cookie."""

from harness import Fossil
from harness.searching import command_lines, holds


def test_chromium_logs_in_to_fossil_with_a_placeholder(carrel, browser_template, authority,
                                                       tmp_path):
    with Fossil(tmp_path, authority=authority) as fossil:
        session = carrel.restore(browser_template, env={"PASSWORD": fossil.password}, spec={
            "egress": [fossil.egress()],
            "trust": [{"origin": fossil.origin, "trusted": ["body"],
                       "untrusted": [{"selector": ".tktDspValue"}]}],
            "credentials": [{"name": "LOGIN", "host": fossil.host, "form_field": "p",
                             "env": "PASSWORD", "hold_cookies": ["fossil-*"]}]})
        session.page("open", f"{fossil.origin}/login?g=login")
        session.page("fill", "--selector", "input[name=u]", fossil.user)
        session.page("fill", "--selector", "input[name=p]", "--credential", "LOGIN")
        session.page("click", "--selector", "input[name=in]")
        assert f"logged in as {fossil.user}" in session.page("view").text
        cookie = fossil.run("sql", f"SELECT cookie FROM user WHERE login='{fossil.user}'")

    secrets = [fossil.password, cookie.strip("'\n")]
    assert len(secrets[1]) >= 32
    told = [session.command("logs").text, *command_lines()]
    assert not [text for text in told for secret in secrets if secret in text]

    # The suspended session's diff has each page of memory that differs from the template, which
    # was made before the password.
    session.command("suspend")
    files = [path for path in carrel.home.rglob("*")
             if path.is_file() and path.name != browser_template.name]
    assert any(holds(path, ["carrel-LOGIN-placeholder"]) for path in files
               if "sessions" in path.parts)
    assert not [path for path in files if holds(path, secrets)]

    story = session.command("audit", "--json").json_lines()
    steps = iter((record["event"], record.get("verb", record.get("place"))) for record in story)
    for step in [("credential.minted", None), ("start", None), ("page", "open"),
                 ("egress.allowed", None), ("page", "fill"), ("page", "click"),
                 ("credential.used", "form_field"), ("credential.used", "held_cookie"),
                 ("suspend", None)]:
        assert step in steps, f"{step} is missing or out of order"
