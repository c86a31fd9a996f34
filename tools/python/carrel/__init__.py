"""A client for Carrel's sessions. `carrel.aio` has the same for asyncio.

    with carrel.run({"from": "browser-ready", "egress": [{"host": "shop.example"}]}) as s:
        s.page.open("https://shop.example/kettle")
        price = s.ask("What is the price?", float, min=0, max=999, selector=".price").value
"""

from . import aio
from .agent import About, Budget
from .answers import Answer, Answers, Each, Question
from .errors import BadRequest, Error, Gone, NoAnswer, PageError, PartialList
from .listings import AuditRecord, AuditVerdict, Image, Login, SessionInfo, Snapshot, Volume
from .session import Completed
from .sync import Agent, Forks, Page, Session, Tenant, attach, connect, run
from .views import Dialog, Download, Node, Outcome, Shown, Tab, View

__version__ = "0.2.0"

__all__ = [
    "About", "Agent", "Answer", "Answers", "AuditRecord", "AuditVerdict", "BadRequest", "Budget",
    "Completed", "Dialog", "Download", "Each", "Error", "Forks", "Gone", "Image", "Login",
    "NoAnswer", "Node", "Outcome", "Page", "PageError", "PartialList", "Question", "Session",
    "SessionInfo", "Shown", "Snapshot", "Tab", "Tenant", "View", "Volume", "aio", "attach",
    "connect", "run",
]
