"""carrel-gateway alone, on the way to a host that has a credential."""

import json
import re
import tempfile
from pathlib import Path

from gateway_rig import Gateway, RawServer, ask, credential, placeholder, read_head

from .cost import of_processes

LINE = b'<a href="/item?name=steel%20kettle&amp;size=2">The secret of good tea</a>\n'
HEADER = {"header": "Authorization"}


def through_gateway(repeats=1, place=HEADER, answer=b"", other_rules=0, **request):
    def serve(head, reader, stream):
        while head:
            reader.read(int(re.search(rb"Content-Length: (\d+)", head)[1]))
            stream.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(answer) + answer)
            head = read_head(reader)

    def work():
        for _ in range(repeats):
            assert ask(client, "POST", "/a", **request).body == answer

    with tempfile.TemporaryDirectory() as folder, RawServer(serve) as server:
        spec = {"egress": [*({"host": f"site{n}.test"} for n in range(other_rules)),
                           server.egress(paths=["/a"])],
                "credentials": [credential(server, **place)]}
        with Gateway(Path(folder), spec, {"TOKEN": "The-secret-0123456789"}) as gateway:
            client = gateway.guest.client(server.origin)
            return of_processes(lambda: [gateway.process.pid], work)


def json_field(kibibytes):
    body = {"notes": ["x" * 60] * (16 * kibibytes), "password": placeholder("TOKEN")}
    return through_gateway(5, {"json_field": "password"}, body=json.dumps(body).encode(),
                           headers={"Content-Type": "application/json"})


JOBS = [
    ("gateway, an upload of N MiB", 40, lambda size: through_gateway(body=bytes(size << 20))),
    ("gateway, an answer of N MiB searched for a secret", 4,
     lambda size: through_gateway(answer=LINE * ((size << 20) // len(LINE)))),
    ("gateway, 5 JSON bodies of N KiB with a credential", 100, json_field),
    ("gateway, 100 requests of N headers", 25,
     lambda count: through_gateway(100, headers={f"X-{n}": "v" * 100 for n in range(count)})),
    ("gateway, 100 requests under N rules", 400, lambda count: through_gateway(100,
                                                                               other_rules=count)),
]
