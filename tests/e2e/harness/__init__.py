"""What the end-to-end tests share. conftest.py has the fixtures."""

from support.common import ASSETS, BUILD, CHECKOUT

from .command import Carrel, Result
from .fossil import Fossil, Ticket
from .rpc import RpcClient, RpcError
from .session import Session
from .waiting import scaled, wait_until
from .web import Authority, Request, Response, WebServer, free_port

__all__ = ["ASSETS", "BUILD", "CHECKOUT", "Authority", "Carrel", "Fossil", "Request", "Response",
           "Result", "RpcClient", "RpcError", "Session", "Ticket", "WebServer", "free_port",
           "scaled", "wait_until"]
