"""Prints the cases whose messages arrive. test_dds_profile.py runs it in new namespaces.

It simulates two machines that are connected only to each other, and needs separate network and
mount namespaces for that. Each case has its own domain, a publisher on the first machine, and a
subscriber on the second or, with `same_machine`, on the first.
"""

import json
import os
import subprocess
import sys
import time

NETWORK = """
mount -t tmpfs none /run
ip netns add 1
ip netns add 2
ip link add veth0 netns 1 type veth peer name veth0 netns 2
for n in 1 2; do
    ip -n $n address add 192.0.2.$n/24 dev veth0
    ip -n $n link set lo up
    ip -n $n link set veth0 up
    ip -n $n route add default dev veth0
    mkdir /run/memory$n
done
"""
NODE = """
import os, socket, sys, rclpy
from std_msgs.msg import Empty

role, participant_count = sys.argv[1], int(sys.argv[2])
# Other participants would hold the first ports of the domain.
sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(2 * participant_count)]
for port, sock in enumerate(sockets, 7410 + 250 * int(os.environ["ROS_DOMAIN_ID"])):
    sock.bind(("127.0.0.1", port))
rclpy.init()
node = rclpy.create_node(role, enable_rosout=False, start_parameter_services=False)
if role == "robot":
    publisher = node.create_publisher(Empty, "heartbeat", 1)
    node.create_timer(0.2, lambda: publisher.publish(Empty()))
else:
    node.create_subscription(Empty, "heartbeat", lambda _: print("received", flush=True), 1)
print("ready", flush=True)
rclpy.spin(node)
"""
DISCOVERY_WAIT_S = 4
"""Longer than the announcement period of Fast DDS."""


def start_node(machine, role, domain, variables, participant_count=0):
    shell = f'mount --bind /run/memory{machine} /dev/shm && exec "$@"'
    command = ["ip", "netns", "exec", machine, "sh", "-c", shell, "sh"]
    command += [sys.executable, "-c", NODE, role, str(participant_count)]
    environment = os.environ | variables | {"ROS_DOMAIN_ID": str(domain)}
    processes.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, bufsize=0))
    assert b"ready\n" in processes[-1].stdout
    os.set_blocking(processes[-1].stdout.fileno(), False)
    return processes[-1].stdout


cases, expected = json.loads(sys.argv[1])
subprocess.run(["sh", "-ec", NETWORK], check=True)
processes, listeners, reachable = [], {}, set()
try:
    for domain, (name, case) in enumerate(cases.items()):
        start_node("1", "robot", domain, case["robot"], case.get("participant_count", 0))
        listeners[name] = start_node(
            "1" if case.get("same_machine") else "2", "other", domain, case["other"]
        )
    time.sleep(DISCOVERY_WAIT_S)
    deadline = time.monotonic() + 30
    while not set(expected) <= reachable and time.monotonic() < deadline:
        time.sleep(0.1)
        reachable |= {
            name for name, stdout in listeners.items() if b"received" in (stdout.read() or b"")
        }
    print(json.dumps(list(reachable)))
finally:
    for process in processes:
        process.kill()
