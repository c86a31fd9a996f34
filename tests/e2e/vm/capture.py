"""Run in a new network namespace: runs a command there, and prints as JSON its output and how many
packets were sent meanwhile. Every address is made local, so a packet to anywhere would show."""

import json
import socket
import subprocess
import sys

ETH_P_ALL = 3
LAST = b"the capture ends here"

subprocess.run("ip link set lo up && ip route add local default dev lo", shell=True, check=True)
capture = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))
capture.settimeout(60)
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
socket.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(LAST, ("192.0.2.1", 9))
packets = 0
while LAST not in capture.recv(1 << 17):
    packets += 1
print(json.dumps({"status": done.returncode, "output": done.stdout, "packets": packets}))
