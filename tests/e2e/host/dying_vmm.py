#!/usr/bin/python3 -SB
"""A VMM whose guest prints the file `words` beside this program, and then has a triple fault."""

import os
from pathlib import Path

from channel import frame, receive
from standin_vmm import DONE, PROBE, adopt

ENDED = 103
VMM_FD_CONSOLE = 1

channel = adopt(3)
request = receive(channel)
channel.sendall(frame(DONE, request.id))
if request.type != PROBE:
    os.write(request.fds[VMM_FD_CONSOLE], Path(__file__).with_name("words").read_bytes())
    channel.sendall(frame(ENDED, 0, b"the guest had a triple fault"))
    channel.recv(1)
