"""SeaweedFS as an object store, with a bucket and a client."""

import botocore.session
from botocore.config import Config

from .seaweed import Seaweed
from .waiting import wait_until


class ObjectStore(Seaweed):
    """Has the bucket `fleet` once wait() returns."""

    def wait(self):
        super().wait()
        self.environment = {"AWS_ACCESS_KEY_ID": self.key_id,
                            "AWS_SECRET_ACCESS_KEY": self.secret_key}
        self.client = botocore.session.Session().create_client(
            "s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{self.port}",
            aws_access_key_id=self.key_id, aws_secret_access_key=self.secret_key,
            config=Config(s3={"addressing_style": "path"}, proxies={}))
        self.client.create_bucket(Bucket="fleet")
        for name in ["first", "second"]:
            wait_until(lambda: self._stores(name), "SeaweedFS stores objects", timeout=90)

    def _stores(self, name):
        try:
            return self.client.put_object(Bucket="fleet", Key=name, Body=bytes(100_000))
        except self.client.exceptions.ClientError:
            return False

    def objects(self, prefix):
        """Each object's name and bytes."""
        listed = self.client.list_objects_v2(Bucket="fleet", Prefix=prefix).get("Contents", [])
        return {item["Key"]: self.client.get_object(Bucket="fleet", Key=item["Key"])["Body"].read()
                for item in listed if not item["Key"].endswith("/")}
