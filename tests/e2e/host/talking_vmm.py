#!/usr/bin/python3 -SB
"""The stand-in VMM, with a network card that looks up a name before the guest has woken, and
another again and again once the file `talk` is beside it. It looks up each name in the
file `burst` once, and removes that."""

import socket
import time
from contextlib import suppress
from pathlib import Path

from net_frames import dns_frame
from standin_vmm import BOOT, RESTORE, Machine, adopt, in_thread

VMM_FD_NETWORK = 2


def talk(card):
    while True:
        if Path(__file__).with_name("talk").exists():
            card.send(dns_frame(b"awake.test"))
        if (burst := Path(__file__).with_name("burst")).exists():
            names = burst.read_bytes().split()
            burst.unlink()
            for name in names:
                card.send(dns_frame(name))
        time.sleep(0.01)


class TalkingMachine(Machine):
    def handle(self, type, id, data, fds):
        if type in (BOOT, RESTORE):
            card = socket.socket(fileno=fds[VMM_FD_NETWORK])
            card.setblocking(True)
            card.send(dns_frame(b"asleep.test"))
            in_thread(talk, card)
        super().handle(type, id, data, fds)


if __name__ == "__main__":
    with suppress(ConnectionError):
        TalkingMachine(adopt(3)).serve(running=False)
