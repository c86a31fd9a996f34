"""A Gitea with nothing in it but one account, which has a second factor."""

import re
import time

import requests

from .gitea import Gitea
from .totp import code_at


class GiteaAccount(Gitea):
    """`totp_seed` is the one that Gitea chose."""

    def __init__(self, authority=None):
        super().__init__("", None, "gitea.test", authority)

    def seed(self):
        self.user = "ann"
        self.api("POST", "/admin/users", self._admin, username=self.user, password=self.password,
                 email="ann@mail.example", must_change_password=False)
        cookies = {}

        def send(method, path, **form):
            response = requests.request(
                method, f"http://127.0.0.1:{self.own_port}{path}", allow_redirects=False,
                data=form and form | {"_csrf": cookies.get("_csrf", "")}, cookies=cookies,
                proxies={"http": None})
            assert response.status_code < 400, f"{path}: {response.status_code}"
            cookies.update(response.cookies.get_dict())
            return response

        enrol = "/user/settings/security/two_factor/enroll"
        send("GET", "/user/login")
        send("POST", "/user/login", user_name=self.user, password=self.password)
        self.totp_seed = re.search(r"\b[A-Z2-7]{32,}\b", send("GET", enrol).text)[0]
        done = send("POST", enrol, passcode=code_at(self.totp_seed, time.time()))
        assert done.headers["Location"].endswith("/security")

    def credentials(self):
        """For a spec, with the variables that they need."""
        return ([{"name": "PASSWORD", "host": self.front.host, "env": "PASSWORD",
                  "form_field": "password"},
                 {"name": "CODE", "host": self.front.host, "env": "SEED", "totp": True}],
                {"PASSWORD": self.password, "SEED": self.totp_seed})

    def log_in(self, planner, **password):
        planner.do("open", url=f"{self.origin}/user/login")
        planner.do("fill", selector="#user_name", text=self.user)
        planner.do("fill", selector="#password", **password)
        planner.do("press", key="Enter")
        planner.do("fill", selector="#passcode", credential="CODE")
        planner.do("press", key="Enter")

    def set_location(self, planner, place):
        """Changes the account's profile, which only a browser that is logged in can."""
        planner.do("open", url=f"{self.origin}/user/settings")
        planner.do("fill", selector="#location", text=place)
        planner.do("click", selector="form[action='/user/settings'] button")
        assert self.api("GET", "/user")["location"] == place
