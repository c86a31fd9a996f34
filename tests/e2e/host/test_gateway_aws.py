"""AWS clients that hold only placeholders, against a server that enforces signatures."""

import base64
import json
import os
import zlib

import botocore.session
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import ClientError
from gateway_rig import ask, credential, placeholder
from harness import Response, scaled
from harness.seaweed import Seaweed

pytest_plugins = ["gateway_fixtures"]

KEY = placeholder("AWS")
STS = {"Version": 1, "AccessKeyId": "ASIAREALKEYID", "SecretAccessKey": "real/secret+key",
       "SessionToken": "real/session+token=="}


def s3_client(endpoint, key_id, secret_key):
    config = Config(s3={"addressing_style": "path"}, proxies={}, retries={"max_attempts": 0})
    return botocore.session.Session().create_client(
        "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id=key_id,
        aws_secret_access_key=secret_key, config=config)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Seaweed(tmp_path_factory.mktemp("seaweed")) as store:
        store.wait()
        store.direct = s3_client(f"http://127.0.0.1:{store.port}", store.key_id, store.secret_key)
        store.direct.create_bucket(Bucket="bucket")
        yield store


@pytest.fixture
def signing(start):
    def make(server, keys, **scope):
        return start({"egress": [server.egress()],
                      "credentials": [credential(server, "AWS", aws=scope)]}, {"AWS": keys})

    return make


def guest_client(gateway, store):
    client = s3_client(f"http://127.0.0.1:{gateway.guest.tcp_door(80)}", KEY, KEY)
    client.meta.events.register(
        "before-sign", lambda request, **_: request.headers.add_header("Host", store.host))
    return client


def stored(store, key):
    return store.direct.get_object(Bucket="bucket", Key=key)["Body"].read()


def test_botocore_puts_lists_and_gets(signing, store):
    gateway = signing(store, store.keys, region="us-east-1", service="s3")
    client = guest_client(gateway, store)
    key, body = "a dir/é+(1)&=~%41.bin", os.urandom(3_000_000)
    client.put_object(Bucket="bucket", Key=key, Body=body, Metadata={"note": "two   spaces"})
    assert stored(store, key) == body
    listing = client.list_objects_v2(Bucket="bucket", Prefix="a dir/", Delimiter="")
    assert [entry["Key"] for entry in listing["Contents"]] == [key]
    whole = client.get_object(Bucket="bucket", Key=key)
    assert (whole["ContentLength"], whole["Body"].read()) == (len(body), body)
    part = client.get_object(Bucket="bucket", Key=key, Range="bytes=5-9")
    assert part["Body"].read() == body[5:10]
    assert client.create_multipart_upload(Bucket="bucket", Key="parts")["UploadId"]
    assert [event["place"] for event in gateway.logged("credential")] == ["aws"] * 5


def test_signatures_are_enforced(signing, store, start):
    wrong = json.dumps(json.loads(store.keys) | {"SecretAccessKey": "wrong"})
    for gateway, code in [(signing(store, wrong), "SignatureDoesNotMatch"),
                          (start({"egress": [store.egress()]}), "InvalidAccessKeyId")]:
        with pytest.raises(ClientError, match=code):
            guest_client(gateway, store).put_object(Bucket="bucket", Key="no", Body=b"no")


@pytest.mark.parametrize("size", [5, 2_000_000])
def test_curl_which_declares_no_hash(signing, store, size):
    body = os.urandom(size)
    done = signing(store, store.keys).guest.curl(
        "--fail", "--aws-sigv4", "aws:amz:us-east-1:s3", "-u", f"{KEY}:{KEY}", "-X", "PUT",
        "--data-binary", "@-", f"{store.origin}/bucket/curl", port=80, input=body)
    assert done.returncode == 0, done.stderr
    assert stored(store, "curl") == body


def signed_for(service, region="us-east-1"):
    return {"Authorization": f"AWS4-HMAC-SHA256 Credential={KEY}/20300101/{region}/{service}/"
                             "aws4_request, SignedHeaders=content-type;host, Signature=0"}


@pytest.mark.parametrize("trailer", [False, True])
def test_upload_that_is_signed_chunk_by_chunk(signing, store, trailer):
    pieces = [os.urandom(131_072), os.urandom(100_000)]
    content, unsigned = b"".join(pieces), b"0" * 64
    body = b"".join(b"%x;chunk-signature=%s\r\n%s\r\n" % (len(piece), unsigned, piece)
                    for piece in pieces) + b"0;chunk-signature=%s\r\n" % unsigned
    headers = signed_for("s3") | {"Content-Encoding": "aws-chunked",
                                  "X-Amz-Decoded-Content-Length": len(content),
                                  "X-Amz-Content-Sha256": "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"}
    if trailer:
        headers["X-Amz-Content-Sha256"] += "-TRAILER"
        headers["X-Amz-Trailer"] = "x-amz-checksum-crc32"
        body += b"x-amz-checksum-crc32:%s\r\nx-amz-trailer-signature:%s\r\n" % (
            base64.b64encode(zlib.crc32(content).to_bytes(4)), unsigned)
    guest = signing(store, store.keys).guest
    client = guest.client(store.origin)
    client.sock.settimeout(scaled(60))
    answer = ask(client, "PUT", "/bucket/chunks", headers, body + b"\r\n")
    assert answer.status == 200, answer.body
    assert stored(store, "chunks") == content


def test_other_services_are_signed_as_botocore_would(signing, serve, authority):
    api = serve({"*": "ok"}, authority=authority)
    target = "/a%20b//c?b=2&a-b=%2F&a=&c"
    signing(api, json.dumps(STS)).guest.request(
        api.origin, "POST", target, signed_for("execute-api") | {"Content-Type": "a/b"}, "body")
    sent = api.requests[0].headers
    assert sent["X-Amz-Security-Token"] == STS["SessionToken"]

    request = AWSRequest("POST", api.origin + target, data=b"body", headers={
        name: sent[name] for name in ["Content-Type", "X-Amz-Date", "X-Amz-Security-Token"]})
    request.context["timestamp"] = sent["X-Amz-Date"]
    signer = SigV4Auth(Credentials(STS["AccessKeyId"], STS["SecretAccessKey"]), "execute-api",
                       "us-east-1")
    expected = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)),
                                request)
    assert sent["Authorization"].endswith(f"Signature={expected}")


def test_keys_that_an_error_quotes_are_turned_back(signing, serve):
    api = serve({"*": lambda request: Response(str(request.headers), 403)})
    body = signing(api, json.dumps(STS)).guest.request(api.origin, headers=signed_for("s3")).body
    assert f"X-Amz-Security-Token: {KEY}".encode() in body and b"real" not in body.lower()


def test_region_and_service_narrow_the_credential(signing, serve):
    api = serve({"*": "ok"})
    guest = signing(api, json.dumps(STS), region="us-east-1", service="s3").guest
    for headers in [signed_for("sts"), signed_for("s3", "eu-west-1")]:
        assert guest.request(api.origin, headers=headers).refused == "signing"
    assert api.requests == []
