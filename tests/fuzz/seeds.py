"""usage: seeds.py FOLDER. Writes each fuzz target's first inputs to FOLDER/TARGET."""

import base64
import json
import ssl
import struct
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
HIGH = 1 << 32


def pack(layout, *values):
    return struct.pack("<" + layout, *values)


def encoded(piece):
    if isinstance(piece, bytes):
        return piece
    return (piece if isinstance(piece, str) else json.dumps(piece)).encode()


def pieces(*parts):
    return b"\xff".join(map(encoded, parts))


def counted(data):
    return bytes([len(data)]) + data


# The steps of machine.c.
SETTLE, OWN, RESTORE, PAUSE = b"\0", b"\2", b"\4", b"\5"


def offer(queue, room, data=b"", cut=5):
    return pack("BBHB", 1, queue, room, cut) + counted(data)


def descriptor(address, length, flags=0, following=0):
    return pack("QIHH", address, length, flags, following)


def device(*steps):
    """The steps, and then some that each device should meet."""
    restart = pack("BBI", 3, 5, 0x20008200)
    indirect = (b"\6\x09\0" + counted(descriptor(0x9000, 600, 2))
                + b"\6\0\0" + counted(descriptor(HIGH, 16, 4)) + b"\6\3\2" + counted(b"\1\0"))
    own = b"".join(steps)
    return [own + SETTLE + PAUSE + RESTORE + own, restart + own + SETTLE + own, indirect + own]


def virtqueue():
    chains = (descriptor(0x800, 32, 1, 1) + descriptor(HIGH, 64, 2) + descriptor(0x100, 32, 4))
    return [pack("IQQQH", 8, 0x100, 0x200, 0x300, 0) + pack("BH", 1, 0x100) + counted(chains)
            + pack("BH", 1, 0x200) + counted(pack("4H", 0, 2, 0, 2)) + pack("BB", 0, event_index)
            + pack("HBBBB", 0, 0, 9, 9, 0) * 2 for event_index in (0, 1)]


def transport():
    reads = b"".join(OWN + pack("BHI", 3, offset, 0) for offset in range(0, 0x110, 4))
    return [bytes([kind]) + seed for kind in range(5)
            for seed in [reads, *device(offer(0, 64), pack("BBI", 7, 0x44 // 4, 0))]]


def blk():
    requests = [OWN + pack("BQBB", kind, 3, 2, 7) for kind in (0, 1, 4, 8, 11)]
    return [bytes([disk]) + seed for disk in (0, 1) for seed in device(*requests)]


def net():
    checksummed = OWN + pack("BH", 1, 900) + pack("BB5H", 1, 0, 0, 0, 34, 16, 0)
    return device(offer(0, 700) * 4, OWN + pack("BH", 4, 1000), checksummed * 8, SETTLE,
                  OWN + pack("BH", 2, 0))


def rng():
    return device(offer(0, 64), offer(0, 5000))


def balloon():
    return device(offer(0, 0, b"page"), OWN + pack("HH", 20000, 9000))


def serial():
    return device(OWN + counted(bytes([8, 65, 9, 3, 2, 0, 12, 16, 8, 66, 0, 0, 11, 128, 8, 1])))


def vsock():
    def packet(operation, length=0, flags=0):
        return OWN + pack("BBBHII", 0, operation, flags, length, 65536, 0) + SETTLE

    buffers = offer(0, 300) * 12
    talk = (OWN + pack("BH", 4, 700) + packet(5, 20000) * 2 + OWN + b"\5" + packet(7)
            + packet(4, flags=2) + OWN + b"\5" + SETTLE + OWN + b"\7" + SETTLE)
    return (device(buffers, OWN + b"\1", SETTLE, packet(2), talk)
            + device(buffers, packet(1), OWN + b"\2", SETTLE, talk))


def state():
    return [bytes([kind]) + bytes(section) + b"\1\x1c\0" + counted(b"\1") + bytes(8 - section)
            + offer(0, 64) for kind in (0, 1, 4) for section in range(9)]


def board():
    accesses = b"".join(bytes([how, value]) + bytes(7) for how, value in (
        (0x0b, 0x10), (0x1b, 0x21), (0x13, 0), (0x0b, 0), (0x1b, 1), (0x13, 0), (0x21, 1)))
    return [bytes(section) + b"\1\x18\0" + counted(b"\2") + accesses * 3 for section in range(6)]


def reply():
    cases = map(json.loads, (TESTS / "broker/replies.jsonl").read_text().splitlines())
    return [pieces(case["schema"], case.get("reply", "").encode(errors="replace"))
            for case in cases]


def builtin():
    seeds = []
    for line in (TESTS / "qmodel/builtin.txt").read_text().splitlines():
        if line.startswith("? "):
            schema, end = json.JSONDecoder().raw_decode(line, 2)
            question = line[end + 1:]
        elif " | " in line and not line.startswith("#"):
            seeds.append(pieces(schema, question, line.partition(" | ")[2]))
    return seeds


def spec():
    token = {"name": "TOKEN", "host": "a.test", "header": "Authorization", "format": "Bearer {}",
             "command": ["mint"], "ttl": "15m"}
    rules = ["*.b.test", {"host": "a.test", "methods": ["GET"], "paths": ["/cart/", "/%7Ex"]},
             {"host": "c.b.test:8080", "connect_to": "127.0.0.1:81", "ca_file": "ca.pem"}]
    selectors = ["a > b.c#d + [e^='f' i]", ":is(p, :not(q)) ~ li:nth-child(2n + 1 of .r)",
                 "div:has(> \\31 0):lang(en)"]
    keys = [
        {"tenant": "acme", "name": "a", "image": "base", "cpus": 2, "memory": "1.5GiB"},
        {"from": "b", "timeout": "1h30m", "idle_after": 20, "on_exit": "Suspend", "kernel": "k"},
        {"cpu_baseline": "x86-64-V3", "early_console": True},
        {"local_hosts": ["Shop.test.", "*.a.test"], "egress": ["b.test"]},
        {"disclosure": "sealed", "budget_bits": 40.5, "max_forks": 3, "agent_forks": True},
        {"env": {"A": "b"}, "vsock": {"1024": "s"}, "uploads": ["a/b"], "copy_masked": True},
        {"volumes": [{"name": "v", "path": "/v", "size": "16m"}], "store": "https://s.test/b/"},
        {"limits": {"cpu": 0.5, "memory": "1G", "network_rate": "1M", "required": True}},
        {"qmodel": {"kind": "openai", "url": "http://m.test/v1", "model": "m", "key_env": "K"}},
        {"qmodel": {"kind": "guest", "command": ["sh"]}},
        {"egress": rules, "credentials": [token], "egress_limits": {"connections": 8}},
        {"egress": rules, "hold_cookies": [{"host": "a.test", "name": "s*"}],
         "read_only_allow": [{"host": "a.test", "methods": ["POST"], "paths": ["/q"]}]},
        {"egress": ["a.test"], "credentials": [{"name": "K", "host": "a.test", "file": "k",
                                                "aws": {"region": "r", "service": "s3"}}]},
        {"upstream_proxy": {"url": "http://p.test:3128", "login": {"env": "L"}}},
        {"trust": [{"origin": "https://a.test:443/", "trusted": selectors, "labels": ["l"],
                    "untrusted": [{"selector": ".r", "label": "r"}], "untrusted_file": "f"}]},
    ]
    listed = {"untrusted_selectors": [{"selector": "p", "tagName": "t"}]}
    return ([pieces(each, ceiling, listed) for each in keys for ceiling in ("", each)]
            + [pieces({"egress": ["*"]}, {"egress": ["*", *rules], "sessions": 2}),
               json.dumps(keys[0]).encode("utf-16"), b'\xef\xbb\xbf{"cpu": 1}', b'{"cpus": 1,}'])


def frames():
    def packet(protocol, to, payload):
        return (b"\2" + bytes(12) + b"\x08\0\x45" + bytes(7) + bytes([64, protocol, 0, 0])
                + bytes([10, 0, 2, 15, *to]) + payload)

    segment = struct.pack(">HHIIBBHHH", 999, 443, 1, 0, 0x50, 2, 0, 0, 0)
    return [*(b"\3" + struct.pack(">6H", 7, 0x100, 1, 0, 0, 0) + name + b"\4test\0\0\1\0\1"
              for name in (b"\1a", b"\2xy\1B", b"\1c")),
            packet(6, [10, 0, 3, 1], segment), packet(6, [10, 0, 2, 2], segment),
            packet(1, [10, 0, 2, 3], b"\x08" + bytes(7)),
            packet(17, [10, 0, 2, 3], struct.pack(">4H", 9, 53, 8, 0))]


def hello():
    seeds = []
    for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
        for name in ("Shop.a.test", None):
            context, sent = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
            context.check_hostname, context.maximum_version = False, version
            try:
                context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
            except ssl.SSLWantReadError:
                seeds.append(b"\x80" + sent.read())
    return seeds


def forgery(kind, over, pages, runs=b""):
    """The front of a snapshot of 16 pages, and its pages. A page above 15 is one of zeros."""
    stored = sum(page < 16 for page in pages)
    return (pack("BBQ6I", kind, over, 16 * 4096, 1, 2, 3, len(pages), stored, len(runs) // 12)
            + b"{}cpu" + runs, b"".join(pack("IB", page, 7) for page in pages))


def snapshot():
    return [b"".join(parts) for parts in (forgery(1, 0, [1, 2, 9], pack("3I", 1, 2, 0)),
                                          forgery(2, 0, [0, 15]), forgery(2, 1, [1 << 31, 3]))]


def imports():
    front, pages = forgery(1, 0, [1, 2, 9], pack("3I", 1, 2, 0))
    disk = b"\x08\4data" + bytes(3) + b"\4more\0\x10\0"
    return [front + b"\3" + pages + bytes([len(each)]) + each + bytes(8) for each in (b"", disk)]


def disk():
    def layer(at, patch):
        return b"\4data\1" + pack("HB", at, len(patch)) + patch

    writes = bytes([1, 3, 7, 8, 16, 0, 120, 8, 9])
    return [b"\4base" + layer(0, b"\x0d\x80") + layer(at, patch) + writes
            for at, patch in [(1, b"\xf0\xff"), (1024 + 12, b"\1"), (1024, b"X")]]


def loader():
    header = b"\x7fELF\2\1\1" + bytes(9) + pack("HHIQQQIHHHHHH", 2, 62, 1, 0x1000004, 64, 0, 0, 64,
                                                56, 2, 64, 0, 0)
    code = pack("II6Q", 1, 5, 176, 0xffffffff81000000, 0x1000000, 16, 4096, 0)
    bzimage = bytearray(1600)
    for offset, field in [(0x1f1, b"\1"), (0x1f4, pack("I", 36)), (0x202, b"HdrS\x0f\2"),
                          (0x236, b"\1"), (0x258, pack("QI", 0x1000000, 8192))]:
        bzimage[offset:offset + len(field)] = field
    return [header + code + pack("II6Q", 4, 4, 176, 0, 0, 4, 4, 0) + bytes(16), bytes(bzimage)]


def arm64_loader():
    def image(code, pe_offset):
        return code.ljust(8, b"\0") + pack("3Q24x4sI", 0, 8192, 0xa, b"ARM\x64", pe_offset)

    pe = b"PE\0\0" + pack("HH12xHH", 0xaa64, 1, 0, 0) + pack("16xII16x", 16, 128)
    return [image(b"", 0) + bytes(16), image(b"MZ", 64) + pe + bytes(16)]


def arm64_board():
    return [bytes(section) + b"\1\x18\0" + counted(b"\2") for section in range(3)] + [bytes(11)]


def guest():
    def message(kind, job, data):
        return bytes([15 + 16 * job, kind]) + counted(data)

    awake, output = message(100, 0, pack("I", 2)), b"\1" + pack("H", 30000)
    again = b"\7" + message(100, 0, pack("3I", 2, 0, 5)) + message(101, 0, pack("4Q", 9, 0, 5, 2))
    return [b"\x17" + awake + message(107, 0, pack("I", 0)),
            *(awake + bytes([2, mode]) + b"\3" + pack("H", 9) + output * 3 + b"\4" + again
              + message(104, 0, pack("Q", 4)) + output + message(end, 0, pack("I", 2)) + b"\4\5"
              for mode in range(3) for end in (105, 106))]


def page():
    shown = {"handle": 3, "text": "\x1fSave\x1f qq", "masked": "review"}
    place = {"tab": 1, "origin": "https://a.test", "url": {"text": "u"}, "title": shown}
    nodes = [{"depth": 0, "role": "row", "handle": 1, "states": ["disabled"], "min": 0.5},
             {"depth": 1, "role": "text", "value": "v"}, {"depth": 1, "role": "link", **shown}]
    download = {"number": 1, "state": "done", "name": shown, "bytes": 9}
    results = [(0, {**place, "parts": 1, "nodes": nodes, "next_handle": 4}),
               (1, {"tabs": [{**place, "current": True}]}), (2, {"downloads": [download]}),
               (3, {}), (4, {"status": "dialog", "dialog": {"kind": "alert", **shown}}),
               (4, {"status": "http_error", "http_status": 404}),
               (5, {"regions": [{"handle": 2, "status": "ok"}]})]
    blob = "biVBORw0KGgo="
    query = b"q" + encoded({"origin": "https://a.test",
                            "texts": [["nav a", "Save"], ["url", "qq"], ["image", "0"]]})
    return [bytes([verb + sealed]) + pieces(query, blob, b"r" + encoded({"status": "ok", **got}))
            for verb, got in results for sealed in (0, 8)]


def vocabulary():
    file = encoded({"version": 1, "hosts": ["a.test"], "images": [["0" * 64, "/a.png"]],
                    "untrusted": [{"selector": ".a > b", "label": "c"}], "controls": ["Go"],
                    "phrases": [["Hello {masked} {{", "nav.a a#b"]], "anywhere": ["{number} left"]})
    texts = ["Save", "« 1,024.5 of 3 »", "Delete q", "q wrote q on March 3, 2027",
             "Hello q {", "go"]
    return [pieces(file, place, text)
            for text in texts for place in ("form.a button#b", "nav.a a#b")]


def vmm():
    def says(kind, id, data=b""):
        return bytes([id * 16 + 7 + kind]) + counted(data)

    done, failed, incoming, ended = range(4)
    up, ask, hang_up = says(done, 1, pack("i", 7)), b"\3", b"\x25"
    plays = [up + says(incoming, 1, pack("I", 1)) + ask + says(failed, 2, b"no room") + b"\4",
             up + b"\1" + counted(b"Kernel panic - x\r\n") + says(ended, 0, b"reset"),
             up + b"\2" + counted(b"carrel-vmm: why\n") + pack("BH", 6, 256) + hang_up,
             up + ask + hang_up + pack("BH", 6, 9), says(failed, 1, b"damaged"), says(failed, 1),
             says(done, 9)]
    return [bytes([role]) + play for play in plays for role in range(4)]


def reports():
    denials = [b"d" + pack("4sHBB", b"\xc0\0\2\1", 443, kind, 6) + b"a.test" for kind in range(5)]
    events = [b"g" + encoded({"event": name, "session": 1, "host": "a.test", "detail": name,
                              "count": 2, "tenant": "other", "hash": "0"})
              for name in ["allowed", "request", "credential", "denied", "blocked_write", "failed"]]
    return [pack("H", room) + pieces(*denials, b"c1234", *events) for room in (600, 60000)]


def answerer():
    def says(kind, id, text):
        return bytes([id * 16 + 6 + kind]) + text + b"\xff"

    ask, cancel, rest = b"\0" + counted(b"3 left"), b"\1", b"\2"
    return [b"\0" + ask * 5 + says(0, 1, b'{"value": 3}') + says(1, 2, b"") + cancel + rest + ask,
            b"\0" + ask + says(0, 1, b"9" * 1026) + ask + says(2, 2, b"x") + ask + b"\4\5\1",
            b"\1" + ask * 5 + b"\4\x037\xff\5\1\x13" + b" " * 1025 + b"\xff\x25\2" + cancel]


def gateway():
    def says(kind, id, data):
        return bytes([id * 16 + 5 + kind]) + data + b"\xff"

    ready, failed, state, event, activity = range(5)
    attach, busy = b"\4", pack("QQII", 1, 2, 1, 1)
    events = b"".join(says(event, 9, encoded({"session": n, "event": "allowed"})) for n in range(5))
    return [attach + says(state, 0, b"cipher") + says(ready, 0, b"PEM") + events + b"\1"
            + b"".join(says(activity, n, busy) for n in range(4)) + b"\3\0\1\x22" + attach,
            attach + says(failed, 0, b"") + b"\x22"]


def lease():
    ok, missing = {"outcome": 1, "version": '"v"'}, {"outcome": 2}
    stored = {"format": 1, "generation": "memory-a", "holder": "", "holder_name": "h"}
    record = {"memory": "memory-a", "tree": "tree", "origin": {"template": "seed"},
              "spec": {"volumes": [{"name": "v"}]}}
    own = [("ledgers", "tree"), ("audit", "s.jsonl"), ("volumes", "v")]
    progress = "p" + json.dumps({"step": 2, "done": 1, "total": 9})
    climbing = record | {"origin": {},
                         "spec": {"volumes": [{"name": "v"}, {"name": "../audit/other.jsonl"}]}}

    def fetch(files=own, stored=stored, template="", record=record):
        manifest = {"record": record, "template": template,
                    "files": [{"kind": kind, "name": name} for kind, name in files]}
        return [ok, stored, ok, ok, manifest, ok, "memory", progress, ok,
                *["data", ok] * (len(files) + bool(template))]

    again = [ok, stored, "k{}", ok, ok | {"folders": {"memory-b": True, "..": True}}, ok, ok, ok]
    upload = [ok, "", missing, *[ok] * 8]
    plays = [fetch() + again, fetch(template="00ff"), [ok, "", missing, ok],
             fetch(record=record | {"origin": {}}) + upload, fetch(stored=stored | {"holder": "x"}),
             fetch([("audit", "other.jsonl")]), fetch([("volumes", "other")]),
             fetch(stored=stored | {"generation": "../x"}), [ok, stored, ok, {}, stored, ok],
             fetch(record=climbing) + upload,
             [ok, stored, ok | {"version": "\u00e9" * 64}, ok]]
    return [bytes([choice]) + pieces(*play) for play in plays for choice in (0, 3, 4, 8)]


def encrypted():
    def piece(offset, data=b""):
        return pack("QQI", offset, 0, 0) + counted(data)

    return [b"\0" + counted(b"start") + pack("H", 9000) + counted(b"end") + pack("H", at)
            + counted(b"x") + pack("H", 1) for at in (0, 42, 70)] + [
        b"\1" + piece(5, b"data") + piece(end) for end in (9, 1 << 16, (1 << 16) + 1)]


def listing():
    def listed(*keys):
        return f"<R>{''.join(f'<C><Key>{key}</Key></C>' for key in keys)}</R>"

    strangers = listed("p/t/", "p/u/a", "p/t/../u", "p/t/a?b", "p/t/a&#10;", "p/t/%2e")
    return [pieces(listed("p/t/a/b", "p/t/&#99;"), strangers), pieces(listed("p/t/stuck")),
            pieces('<!DOCTYPE R [<!ENTITY e "p/t/">]>' + listed("&e;a"), "<R>")]


def refusal():
    def answer(status, code="", region="", more=""):
        return (pack("H", status) + counted(region.encode())
                + f"<Error><Code>{code}</Code><Message>m</Message>{more}</Error>".encode())

    plays = [[answer(301, region="eu-west-1"), answer(307, region="x.evil/"), answer(200)],
             [answer(400, "AuthorizationHeaderMalformed", more="<Region>auto</Region>")] * 2,
             [answer(400, "ExpiredToken"), answer(403, "AccessDenied"), answer(404, "NoSuchKey")],
             [answer(503, "SlowDown"), answer(200, region="v"), answer(0), answer(404)],
             [answer(412), pack("HB", 200, 0) + b"sent"], [answer(404, "NoSuchBucket")]]
    return [bytes([choice]) + pieces(*play) for play in plays for choice in (0, 5, 6, 7)]


def assets():
    settings = {"entrypoint": ["sh"], "command": ["-c"], "env": {"A": "b"}, "user": "u", "cwd": "/",
                "memory": 1 << 30}
    superblock = counted(pack("I8xB23xI24x", 0xe0f5e1e2, 12, 1))
    return [b"\0" + superblock + b"Carrel image settings 1\n" + encoded(settings),
            b"\0" + superblock, b"\1a:\r\nvirtio-blk.ko: a\ta\r\n", b"\1virtio_net.ko.xz: b"]


def endpoint():
    openai = {"choices": [{"finish_reason": "stop", "message": {"content": "3", "refusal": ""}}]}
    anthropic = {"stop_reason": "end_turn",
                 "content": [{"type": "thinking"}, {"type": "text", "text": "3"}]}
    quoting = {"error": {"message": "sk-key is wrong"}, "stop_reason": "sk-key",
               "choices": [{"finish_reason": "sk-key"}]}
    long = openai | {"usage": {"prompt_tokens": 90, "completion_tokens": 2000}}
    refusing = {"error": {"message": "max_tokens", "param": "temperature", "code": "unsupported"}}
    return [bytes([choice]) + pieces(b'"}]\0\xc3', response)
            for response in (openai, anthropic, quoting, long, refusing)
            for choice in (0, 9, 20, 21, 29, 134)]


def login():
    cookie = {"name": "sid", "value": "v", "domain": "a.site.test", "path": "/", "httpOnly": True}
    cookies = [cookie, cookie | {"value": "carrel-cookie-1"}, cookie | {"expires": 5},
               cookie | {"name": "b", "domain": ".site.test", "sameSite": "Lax", "sourcePort": 443,
                         "expires": 5e9, "partitionKey": {"topLevelSite": "https://b.test"}}]
    held = [{"name": "sid", "value": "w", "token": "carrel-cookie-1", "domain": "a.site.test"}]
    return [encoded(cookies) + b"\xffhttps://a.site.test [1]\xffhttp://b.test:81 [2]",
            encoded({"format": 1, "cookies": cookies, "held": held,
                     "storage": {"https://a.site.test": "[]"}})]


def secret():
    keys = {"AccessKeyId": "A", "SecretAccessKey": "S", "SessionToken": "T",
            "Expiration": "2030-01-31T12:00:00.5+01:00"}
    texts = [b"\xef\xbb\xbftoken\r\n", "t\U0001f511;\r\n".encode("utf-16"), encoded(keys),
             b"gezd gnbv-GY3T\xc2\xa0QOJQ==", b"otpauth://totp/a?secret=GEZDGNBV&encoder=steam",
             b"otpauth://totp/a?secret=GEZD+GNBV%3D&amp;digits=8&period=60&algorithm=SHA-256"]
    return [bytes([place]) + text for place in range(4) for text in texts]


def browser():
    def event(kind, tab=0, frame=0, text=b"\xf0\xf8 \xf1\0\\"):
        return bytes([128 + kind, tab + 4 * frame]) + counted(text)

    calm, view, tabs, downloads = bytes(40), b"\0", b"\1", b"\2"
    frame = event(5, frame=1) + event(3, frame=1)
    apart = event(5, frame=1) + event(23, frame=1) + event(25, frame=49) + event(3, frame=49)
    return [*(view + bytes(3) + frame + b"\x7f" + bytes([verb]) + calm for verb in range(20)),
            *(view + bytes(3) + apart + b"\x7f" + bytes([verb]) + event(kind, frame=49) + calm
              for verb in (0, 10, 19) for kind in (2, 17, 24, 26, 27)),
            *(b"\3" + bytes(4) + event(kind) + event(kind + 1) + b"\x7f" + after + calm
              for kind in range(20) for after in (tabs, downloads))]


def archive():
    def piece(data):
        return pack("I", len(data)) + data

    def entry(kind, name):
        return pack("IIq", kind, 0o755, 9) + piece(name)

    file, end = entry(1, b"f") + piece(b"data") + piece(b""), entry(4, b"")
    tree = entry(3, b"") + file + entry(3, b"d") + file + end + entry(2, b"l") + piece(b"..")
    escapes = [tree + entry(3, name) + file + end + end for name in (b"l", b"..", b"l/x", b".")]
    return [bytes([into]) + stream for into in (0, 1) for stream in (file, tree + end, *escapes)]


def rpc():
    def call(method, **params):
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

    calls = [call("page.open", url="https://u:p@a.test/x?q#f", timeout="2s"),
             call("page.click", selector="a:not(.b) > [c='d']"), call("page.click", x=1, y=2),
             call("page.fill", handle=1, credential="TOKEN"), call("page.press", key="Control+a"),
             call("page.type", handle=1, text="t"), call("page.scroll", direction="down"),
             call("page.select", handle=1, option="o"), call("page.dialog", action="accept"),
             call("page.upload", handle=1, name="n"), call("page.tab", tab=1),
             call("ask", question="How many are left?", region=1,
                  schema={"type": "int", "min": 0, "max": 9})]
    batch = [call("hold"), {"jsonrpc": "2.0", "method": "note"}, 7, call("ls")]
    return [*(encoded(each) + b"\r\n" for each in calls), pieces(batch, "\n", "", "{\n[]\n"),
            encoded(call("hold"))]


def cdp():
    def frame(flags, text):
        return b"\0" + counted(bytes([flags, 0x80 + len(text)]) + bytes(4) + text)

    request = ("GET /devtools/token HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
               f"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {'A' * 22}==\r\n")
    talk = frame(1, b"{") + frame(0x89, b"") + frame(0x80, b"}") + b"\1" + counted(b"{}\0{")
    return [pieces(request + "Origin: null\r\n\r\n"),
            *(pieces(request + "\r\n", talk + end)
              for end in (frame(0x88, b"\3\xe8"), frame(0x82, b"x"), b"\7"))]


def watch():
    upgrade = ("Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
               f"Sec-WebSocket-Key: {'A' * 22}==\r\nOrigin: http://localhost:1\r\n")
    return [f"GET {path} HTTP/1.1\r\nHost: {host}\r\n{more}\r\n".encode()
            for path in ("/token/", "/token/main.js", "/token/socket", "/")
            for host in ("localhost:1", "[::1]:80", "127.0.0.1", "site.test")
            for more in ("", upgrade)]


def privacy():
    texts = ["\1Code 482\u00a0913\nnext", "48", "29-13", "?a=%34829%313"]
    return [pieces("482913\u00e9", guess, *texts) for guess in ("", "48 29 13")]


def audit():
    forged = 'h{"seq":3,"time":"1","tenant":"t","session":"a","event":"fork","child":"c","prev":""'
    records = ['r{"child":"b"}', 'R{"argv":["\\u007f\\u00e9",1.5],"seq":{"a":null}}', "r"]
    return [pack("HB", 70, 1) + pieces(*lines)
            for lines in (records, [*records, forged, "x{}\r\n", forged, "x{"])]


def scrubber():
    secret = "a%25&\\é/b +c".encode()
    start = bytes([len(secret) - 1]) + secret
    texts = [b"\2x^\n^^%61%2525&amp;\\\\\\u00e9\\/b+&#x2b;c\\ud83d\\ude00",
             b"\3\1\x0e<^" + b"\x89\x0d^" + b"\x80\x7e\0\x0d^"]
    return [start + pack("HI", form, 0xaaaaaaaa) + text for form in range(5) for text in texts]


def override():
    part = '--b\r\nContent-Disposition: form-data; name{}\r\n\r\n put\r\n--b\r\nContent-ID: a\n\n'
    bodies = [("application/x-www-form-urlencoded; charset=utf-8", "a=b;+%5Fmethod[0]=%50UT&c"),
              ("application/json", '{"a": {"_method": 1}, "\\u005fmethod": ["\\"PUT"]}'),
              ("multipart/form-data; boundary=b", part.format('="_method"') + part.format("*0=_")),
              ("multipart/mixed, text/json", '{"_method":"a"}&_method=' + "x" * 70)]
    return [b"\2" + pieces(*body) for body in bodies]


def exchange():
    def request(line, host, *fields, body=None):
        sized = [] if body is None else [f"Content-Length: {len(body)}"]
        return "\r\n".join([f"g{line} HTTP/1.1", f"Host: {host}", *fields, *sized, "", body or ""])

    def answer(*fields, status=200):
        return "\r\n".join([f"sHTTP/1.1 {status} OK", *fields, "", ""])

    def held(name):
        return f"carrel-{name}-placeholder"

    def signed(service):
        return (f"Authorization: AWS4-HMAC-SHA256 Credential={held('A')}/20300101/r/{service}"
                "/aws4_request, SignedHeaders=host;x-a, Signature=0\r\nX-A: 1  2")

    echo, empty = [answer(), "e", "S"], answer("Content-Length: 0")
    login = base64.b64encode(f"u:{held('H')}".encode()).decode()
    part = f'--b\r\nContent-Disposition: form-data; name="pass"\r\n\r\n{held("F")}\r\n--b--'
    signature = "0" * 64
    chunks = (f"2;chunk-signature={signature}\r\nhi\r\n0;chunk-signature={signature}\r\n"
              f"a:b\r\nx-amz-trailer-signature:{signature}\r\n\r\n")
    upgrade = ["Connection: Upgrade", "Upgrade: websocket"]
    plays = [
        [request("GET /", "a.test", f"Authorization: Bearer {held('H')}", "Range: 0-1"), *echo],
        [request("GET /", "A.test:80", f"Authorization: Basic {login}",
                 f"Cookie: a=b; key={held('C')}"), *echo],
        [request("POST /login", "a.test", "Content-Type: application/x-www-form-urlencoded",
                 "Expect: 100-continue", body=f"a=b&pass={held('F')}"), *echo],
        [request("POST /login", "a.test", "Content-Type: multipart/form-data; boundary=b",
                 body=part), *echo],
        [request("PUT /", "a.test", "Content-Type: application/json",
                 body=json.dumps({"a": held("J"), "user": {"pass": held("J")}})), *echo],
        [request("GET /", "a.test"), answer("Set-Cookie: sid=\"a%41^\"; Domain=.a.test",
                                            "Content-Length: 17") + "^",
         request("GET /", "a.test", "Cookie: sid=^"), *echo],
        [request("GET /", "a.test"), answer("Content-Encoding: deflate"), "zx^y", "S"],
        [request("GET /", "a.test"), answer(status=103), answer("Transfer-Encoding: chunked"),
         "s11\r\n^\r\n0\r\n\r\n", request("HEAD /", "x.b.test"), empty],
        [request("GET /ws", "a.test", *upgrade), answer(*upgrade, status=101), b"s\x81\x11^", "gx",
         "G", "S"],
        [request("POST /cart/a/../%73earch?_method=GET", "c.test", "X-HTTP-Method: POST",
                 "Transfer-Encoding: chunked"), "g1\r\na\r\n0\r\n\r\n", empty,
         request("GET /cart/..%2f", "c.test")],
        [request("POST /cart/search", "c.test", body="a=b&_method=POST"), empty,
         request("POST /cart/search", "c.test", "Content-Type: application/json",
                 body='{"_method": "DELETE"}')],
        [request("GET /?to=%2Fa%2Fpage-1", "www.a.test"), empty,
         request("GET /?to=%2Fa%2Fpage-1", "a.test", "Referer: http://x.b.test/",
                 f"Authorization: {held('H')}"),
         answer("Set-Cookie: to=%2Fa%2Fpage-1; HttpOnly", "Set-Cookie: login=0123abcd; httponly",
                "Content-Length: 0"),
         request("GET /?^", "a.test", "Cookie: to=^", "Sec-Fetch-Site: same-origin"), *echo],
        [request("POST /a//b?z=1&y", "s3.test", signed("sts"), body="x"), empty],
        [request("PUT /k%20", "s3.test", signed("s3"),
                 "X-Amz-Content-Sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD", body=chunks), empty],
    ]
    return [bytes([read_only]) + pieces(*play) for play in plays for read_only in (0, 1)]


SEEDS = {"import": imports} | {make.__name__: make for make in [
    disk, virtqueue, transport, blk, net, rng, balloon, serial, vsock, state, board, snapshot,
    loader, guest, page, vmm, reports, answerer, gateway, lease, encrypted, listing, refusal,
    assets, browser, archive, rpc, cdp, audit, reply, builtin, endpoint, secret, spec, vocabulary,
    frames, login, hello, scrubber, override, exchange, arm64_board, arm64_loader, watch, privacy]}

if __name__ == "__main__":
    for target, make in SEEDS.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(make()):
            (folder / f"seed-{number}").write_bytes(seed)
