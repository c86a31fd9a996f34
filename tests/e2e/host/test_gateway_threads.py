"""Many connections at once, while all that they share in the gateway changes under them.
`tools/test threads` runs this on a gateway built with ThreadSanitizer."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException

from gateway_rig import DETACH, ask, credential, placeholder
from harness import Response

pytest_plugins = ["gateway_fixtures"]

CLIENTS = 8
ROUNDS = 6


def test_secrets_cookies_and_sessions_change_under_connections(start, serve, authority):
    def route(request):
        return Response(request.headers["X-Key"],
                        headers={"Set-Cookie": f"sid=real-cookie-{next(cookies):012}"})

    def client(guest):
        for _ in range(ROUNDS):
            for site in sites:
                connection = guest.client(site.origin)
                first = ask(connection, "GET", "/", {"X-Key": placeholder(names[site.host])})
                held = first.headers["Set-Cookie"]
                assert first.body.decode() == placeholder(names[site.host])
                assert held.startswith("sid=carrel-cookie-")
                assert ask(connection, "GET", "/", {"X-Key": "none", "Cookie": held}).status == 200
                connection.close()
            assert guest.request("http://other.test").refused == "host"

    def leave_in_mid_request():
        guest = gateway.attach(read_only=True)
        connection = guest.client(sites[0].origin)
        connection.request("GET", "/", headers={"X-Key": "none"})
        guest.promote()
        gateway.send(DETACH, guest.number)
        with suppress(OSError, HTTPException):
            connection.getresponse()

    cookies = itertools.count()
    sites = [serve({"/": route}, host=host, authority=authority) for host in ("a.test", "b.test")]
    names = {"a.test": "A", "b.test": "B"}
    gateway = start({
        "egress": [site.egress() for site in sites],
        "credentials": [credential(site, names[site.host], header="X-Key") for site in sites],
        "hold_cookies": [{"host": site.host, "name": "sid"} for site in sites],
        "egress_limits": {"bytes_per_second": "1G", "requests_per_second": 10000},
    }, {"A": "secret-of-a-0", "B": "secret-of-b"})
    guests = [gateway.guest, gateway.attach()]
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client, guests[number % 2]) for number in range(CLIENTS)]
        for number in itertools.count(1):
            # Only so many versions of a secret are searched for in an answer.
            gateway.set_secret("A", f"secret-of-a-{min(number, 6)}")
            leave_in_mid_request()
            if all(each.done() for each in clients):
                break
        for each in clients:
            each.result()

    for site in sites:
        keys = [request.headers["X-Key"] for request in site.requests]
        assert sum(key.startswith(f"secret-of-{site.host[0]}") for key in keys) == CLIENTS * ROUNDS
        sent = [request.headers["Cookie"] for request in site.requests if request.headers["Cookie"]]
        assert len(sent) == CLIENTS * ROUNDS
        assert all(cookie.startswith("sid=real-cookie-") for cookie in sent)
