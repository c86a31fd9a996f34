#!/usr/bin/python3 -SB
"""The stand-in VMM, with a guest that notes each wake message in the file `wakes` and confirms it
only while no file `hold` is beside it. It refuses to fork in the words of a file `refuse`."""

import time
from contextlib import suppress
from pathlib import Path

import standin_vmm
from channel import frame, receive
from standin_vmm import FAILED, FORK, GUEST_WAKE, Machine, adopt

HERE = Path(__file__).parent


def receive_and_note(stream):
    message = receive(stream)
    if message and message.type == GUEST_WAKE and len(message.data) == 40:
        with open(HERE / "wakes", "a") as wakes:
            print(message.data.hex(), file=wakes)
        while (HERE / "hold").exists():
            time.sleep(0.01)
    return message


class WaywardMachine(Machine):
    def handle(self, type, id, data, fds):
        if type == FORK and (HERE / "refuse").exists():
            self.channel.sendall(frame(FAILED, id, (HERE / "refuse").read_bytes()))
        else:
            super().handle(type, id, data, fds)


if __name__ == "__main__":
    standin_vmm.receive = receive_and_note
    with suppress(ConnectionError):
        WaywardMachine(adopt(3)).serve(running=False)
