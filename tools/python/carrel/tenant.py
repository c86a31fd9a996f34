"""What a tenant has on this host, by way of the carrel command."""

import json
import os
from collections.abc import Sequence
from typing import Literal

from .listings import (AuditRecord, AuditVerdict, Image, Login, SessionInfo, Snapshot, Volume,
                       read_login, read_record, read_row, read_snapshot)
from .program import command
from .rpc import given

FilePath = str | os.PathLike[str]


def _absolute(file: FilePath | None) -> str | None:
    return None if file is None else os.path.abspath(file)


class Tenant:
    """Each method runs one command, and raises Error if that fails. A path always names a file, so
    `-` is no standard stream."""

    def __init__(self, name: str = "default") -> None:
        self.name = name

    async def _run(self, words: str, /, *arguments: str, **flags: str | bool | None) -> bytes:
        options = [f"--{flag}" if value is True else f"--{flag}={value}"
                   for flag, value in given(tenant=self.name, **flags).items()
                   if value is not False]
        return await command(*words.split(), *options, *(["--", *arguments] if arguments else []))

    async def sessions(self, *, all: bool = False) -> list[SessionInfo]:
        """Each comes before its forks. `all` adds their ended ancestors. This wakes none."""
        rows = json.loads(await self._run("ls", json=True, all=all))
        return [read_row(SessionInfo, row) for row in rows]

    async def snapshots(self) -> list[Snapshot]:
        return list(map(read_snapshot, json.loads(await self._run("snapshot ls", json=True))))

    async def verify_snapshot(self, name: str) -> None:
        """Raises Error if it, its template or its image is damaged."""
        await self._run("snapshot verify", name)

    async def export_snapshot(self, name: str, file: FilePath) -> None:
        await self._run("snapshot export", name, os.path.abspath(file))

    async def import_snapshot(self, name: str, file: FilePath) -> None:
        await self._run("snapshot import", os.path.abspath(file), name)

    async def upload_snapshot(self, name: str, *, spec: FilePath | None = None,
                              replace: bool = False) -> None:
        """To the store that the spec's file names, or else the tenant's ceiling."""
        await self._run("snapshot upload", name, replace=replace, spec=_absolute(spec))

    async def remove_snapshot(self, name: str) -> None:
        await self._run("snapshot rm", name)

    async def volumes(self) -> list[Volume]:
        rows = json.loads(await self._run("volume ls", json=True))
        return [read_row(Volume, row) for row in rows]

    async def export_volume(self, name: str, file: FilePath) -> None:
        await self._run("volume export", name, os.path.abspath(file))

    async def remove_volume(self, name: str) -> None:
        await self._run("volume rm", name)

    async def logins(self, *, spec: FilePath | None = None) -> list[Login]:
        """With those in the store that the spec's file names, or else the tenant's ceiling."""
        rows = json.loads(await self._run("login ls", json=True, spec=_absolute(spec)))
        return list(map(read_login, rows))

    async def remove_login(self, name: str, *, spec: FilePath | None = None) -> None:
        await self._run("login rm", name, spec=_absolute(spec))

    async def images(self) -> list[Image]:
        return [read_row(Image, row) for row in json.loads(await self._run("image ls", json=True))]

    async def build_image(self, name: str, *, packages: Sequence[str] = (),
                          from_: Literal["base", "browser"] | None = None) -> None:
        listed = packages if isinstance(packages, str) else ",".join(packages)
        await self._run("image build", name, **{"package": listed or None, "from": from_})

    async def import_image(self, name: str, source: FilePath, *, ref: str | None = None,
                           browser: bool = False) -> None:
        """A string may also be a reference to a registry, as for the command."""
        place = source if isinstance(source, str) and source != "-" else os.path.abspath(source)
        await self._run("image import", name, place, ref=ref, browser=browser)

    async def verify_image(self, name: str) -> bool:
        """Raises Error if it is damaged. Returns False if it had no checksum to check against."""
        return bool(json.loads(await self._run("image verify", name, json=True))["had_checksum"])

    async def remove_image(self, name: str) -> None:
        await self._run("image rm", name)

    async def audit(self, id: str, *, tree: bool = False) -> list[AuditRecord]:
        """Raises Error if a record was changed, removed or reordered. Only verify_audit() sees a
        missing end."""
        lines = (await self._run("audit", id, json=True, tree=tree)).splitlines()
        return [read_record(json.loads(line)) for line in lines]

    async def verify_audit(self, id: str, *, tree: bool = False,
                           head: str | None = None) -> list[AuditVerdict]:
        """One for each log, this session's first. Raises Error if any is not whole, or if this
        session's has no record with the hash `head`."""
        said = await self._run("audit", id, json=True, verify=True, tree=tree, head=head)
        return [read_row(AuditVerdict, json.loads(line)) for line in said.splitlines()]

    async def gc(self, *, audit_older_than: str | None = None) -> list[str]:
        """Removes what nothing needs, and the logs of sessions that ended longer ago than a time
        such as "30d". Returns a line about each thing removed."""
        said = await self._run("gc", **{"audit-older-than": audit_older_than})
        return said.decode(errors="replace").splitlines()

    def __repr__(self) -> str:
        return f"<carrel.aio.Tenant {self.name}>"
