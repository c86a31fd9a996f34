"""One session, driven through the carrel command as a user would."""

import json

from .rpc import RpcClient


class Session:
    """Methods pass their keyword options (status, input, timeout) on to Carrel.__call__."""

    def __init__(self, carrel, id, tenant="default"):
        self.carrel, self.id, self.tenant = carrel, id, tenant

    def __str__(self):
        return self.id

    def command(self, name, *args, **options):
        """carrel NAME ID ARGS..., where NAME may be two words."""
        tenant = [] if self.tenant == "default" else ["--tenant", self.tenant]
        return self.carrel(*name.split(), *tenant, self.id, *args, **options)

    def exec(self, *argv, **options):
        return self.command("exec", "--", *argv, **options)

    def sh(self, script, **options):
        """What the script prints, stripped."""
        return self.exec("sh", "-c", script, **options).text

    def fork(self, count=1, *flags, **options):
        """A list of the new sessions."""
        ids = self.command("fork", "--count", count, *flags, **options).text.split()
        return [Session(self.carrel, id, self.tenant) for id in ids]

    def inspect(self):
        return self.command("inspect", "--json").json()

    def stop(self):
        self.command("stop")

    def page(self, verb, *args, timeout=60, **options):
        return self.command("page", verb, *args, timeout=timeout, **options)

    def ask(self, schema, question, **where):
        """The answer as a dict, whatever its status. `where` is region=, selector= or each=;
        each= gives a list of answers."""
        ((kind, target),) = where.items()
        result = self.command("ask", "--schema", json.dumps(schema), f"--{kind}", target, question,
                              status=None, timeout=60)
        assert result.stdout, result.stderr
        return result.json_lines() if kind == "each" else result.json()

    def control(self):
        return RpcClient(self.inspect()["control_socket"])

    def agent(self):
        return RpcClient(self.inspect()["agent_socket"])
