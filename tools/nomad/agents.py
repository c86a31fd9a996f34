"""Settings for Nomad agents that listen on loopback and contact nothing but each other."""

from pathlib import Path
from typing import Any

from support.common import CHECKOUT

LOOPBACK = "127.0.0.1"
# The first four would ask a cloud's metadata address.
FINGERPRINTERS_OFF = "env_aws,env_azure,env_digitalocean,env_gce,consul,vault"


def agent(folder: Path, http: int, rpc: int, serf: int) -> dict[str, Any]:
    return {
        "name": folder.name,
        "data_dir": str(folder / "nomad"),
        "bind_addr": LOOPBACK,
        "advertise": dict.fromkeys(["http", "rpc", "serf"], LOOPBACK),
        "ports": {"http": http, "rpc": rpc, "serf": serf},
        "disable_update_check": True,
        # Whoever can submit a raw_exec job can run anything as the client's user.
        "acl": {"enabled": True},
        "consul": {"address": f"unix://{folder}/no-consul", "auto_advertise": False,
                   "server_auto_join": False, "client_auto_join": False},
        "vault": {"enabled": False},
        "telemetry": {"collection_interval": "1m"},
    }


def server() -> dict[str, Any]:
    # All on one machine, a late heartbeat means that it is busy, never that a node is gone.
    return {"server": {"enabled": True, "bootstrap_expect": 1, "heartbeat_grace": "10m"}}


def client(server_rpc: int, pool: str, home: Path) -> dict[str, Any]:
    return {
        "plugin": {"raw_exec": {"config": {"enabled": True}}},
        "client": {
            "enabled": True,
            "servers": [f"{LOOPBACK}:{server_rpc}"],
            "node_pool": pool,
            "meta": {"carrel_checkout": str(CHECKOUT), "carrel_home": str(home)},
            "max_kill_timeout": "5m",
            "network_interface": "lo",
            # A virtual CPU may not tell its speed.
            "cpu_total_compute": 16000,
            # A full disk would otherwise cost the logs of what has just ended.
            "gc_disk_usage_threshold": 100,
            "gc_inode_usage_threshold": 100,
            "options": {"fingerprint.denylist": FINGERPRINTERS_OFF, "driver.allowlist": "raw_exec"},
        },
    }
