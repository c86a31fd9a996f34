"""What a Tenant lists. Sizes are in bytes, and times in UTC."""

import datetime
from typing import Any, Literal, NamedTuple, TypeVar

from .rpc import Json

R = TypeVar("R", bound=NamedTuple)


class SessionInfo(NamedTuple):
    """Of one that is unresponsive, damaged or ended, little more than the id is known."""

    id: str
    tenant: str
    state: Literal["starting", "running", "paused", "idle", "suspended", "crashed", "unresponsive",
                   "damaged", "ended"]
    parent: str | None = None
    image: str | None = None
    template: str | None = None
    cpus: int | None = None
    memory: int | None = None
    private_bytes: int | None = None
    read_only: bool | None = None
    kept: bool | None = None
    ancestors: list[str] | None = None  # Its parent first.
    error: str | None = None


class Snapshot(NamedTuple):
    """One that is unusable has only its `error`."""

    name: str
    tenant: str
    kind: Literal["template", "diff", "unusable"]
    id: str | None = None
    template: str | None = None
    image: str | None = None
    image_id: str | None = None
    architecture: Literal["x86-64", "arm64"] | None = None
    cpus: int | None = None
    memory: int | None = None
    disk_bytes: int | None = None
    created: datetime.datetime | None = None
    made_by: str | None = None
    booted_by: str | None = None
    cpu_baseline: str | None = None
    session: str | None = None  # The one that it was made of.
    disks: list[str] | None = None  # Where each is mounted.
    error: str | None = None


class Volume(NamedTuple):
    name: str
    size: int
    disk_bytes: int


class Login(NamedTuple):
    """One in a store has only that store's URL."""

    name: str
    saved: datetime.datetime | None
    session: str | None  # The one that it was saved from.
    store: str | None


class Image(NamedTuple):
    """One that cannot be read has an `error` in place of its id and settings."""

    name: str
    shared: bool
    size: int
    disk_bytes: int
    id: str | None = None
    entrypoint: list[str] | None = None
    command: list[str] | None = None
    user: str | None = None
    cwd: str | None = None
    error: str | None = None


class AuditRecord(NamedTuple):
    """A page can put text into `details`, through a host's name or a URL's path."""

    seq: int
    time: datetime.datetime
    tenant: str
    session: str
    event: str
    details: dict[str, Any]
    prev: str
    hash: str


class AuditVerdict(NamedTuple):
    """Of a log that is whole."""

    session: str
    state: Literal["ended", "suspended", "running", "crashed"]
    records: int
    head: str
    counted: bool
    unended_runs: int
    unfinished_bytes: int


def read_row(kind: type[R], row: Json) -> R:
    return kind._make((kind._field_defaults | row)[name] for name in kind._fields)


def read_snapshot(row: Json) -> Snapshot:
    created = datetime.datetime.fromisoformat(row["created"]) if "created" in row else None
    return read_row(Snapshot, row | {"created": created})


def read_login(row: Json) -> Login:
    saved = row["saved"] and datetime.datetime.fromisoformat(row["saved"])
    return read_row(Login, row | {"saved": saved})


def read_record(row: Json) -> AuditRecord:
    details = {name: value for name, value in row.items() if name not in AuditRecord._fields}
    return read_row(AuditRecord, row | {"time": datetime.datetime.fromisoformat(row["time"]),
                                        "details": details})
