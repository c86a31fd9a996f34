"""Gitea's own second factor, which refuses a code that it has accepted before."""

from harness.gitea_account import GiteaAccount
from harness.planner import Planner, resolver_rules
from harness.standin import StandIn


def test_two_sessions_log_in_one_after_the_other():
    with GiteaAccount() as gitea, StandIn() as carrel:
        credentials, env = gitea.credentials()
        spec = {"egress": [gitea.egress()]}
        for place in "Lima", "Oslo":
            carrel.start_page(resolver_rules(gitea.front))
            session = carrel.boot(spec=spec | {"credentials": credentials[1:]}, env=env)
            with Planner(session) as planner:
                gitea.log_in(planner, text=gitea.password)
                gitea.set_location(planner, place)
        assert gitea.requests.count(("POST", "/user/two_factor")) == 2
