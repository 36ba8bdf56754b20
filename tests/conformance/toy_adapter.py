"""An adapter for `decode` with no dependency, which misbehaves as its argument says.

Given a second argument, it starts a child and appends both process ids to that file.
"""

import json
import os
import signal
import struct
import subprocess
import sys
import time

Q = 2**31 - 1
MANNER = sys.argv[1]
HELLOS = {
    "offers-nothing": {"operations": []},
    "misspells": {"operations": ["decod"]},
    "misspells-a-key": {"operation": ["decode"]},
    "no-profile": {"operations": ["client"]},
    "offers-more": {
        "operations": ["decode", "teleport"],
        "profiles": ["paper", "quantum"],
        "later": {"key": 1},
    },
    "newer": {"operations": ["decode"], "version": 2},
    "shouts": {"operations": ["decode"], "name": "</pre><script>\x1b[2J\n# größe"},
}


def decode(vector, fraction_bits):
    largest = Q // 2 - (MANNER == "wrong")
    words = struct.iter_unpack("<I", bytes.fromhex(vector))
    values = [(v if v <= largest else v - Q) / 2**fraction_bits for (v,) in words]
    return {"values": struct.pack(f"<{len(values)}d", *values).hex()}


def misbehave(response):
    print("last words", file=sys.stderr, flush=True)
    match MANNER:
        case "hangs":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            time.sleep(3600)
        case "exits":
            sys.exit(3)
        case "is-killed":
            os.kill(os.getpid(), signal.SIGKILL)
        case "closes":
            os.close(1)
            time.sleep(3600)
        case "floods" | "floods-with-lines":
            while True:
                print("x" * 2**16, end="\n" if MANNER == "floods-with-lines" else "")
        case "marks":
            print(end="\ufeff")
        case "tires" if response["id"] > 2:
            response["output"] = {"values": ""}
        case "logs":
            print("debug: decoding")
        case "prints-bytes":
            os.write(1, b"\xff\x00\x1b[2J\n")
        case "nests":
            print("[" * 100_000)
        case "loses-count":
            response["id"] += 1
        case "says-both":
            response["error"] = "MALFORMED"
        case "declines":
            return {"id": response["id"], "error": "INTERNAL_ERROR", "detail": "no memory"}
        case "renames":
            response["output"] = {"value": response["output"]["values"]}
        case "shouts":
            print("</pre><script>\x00\x1b[2J]]>", file=sys.stderr)
            sys.exit(1)
        case "chatters":
            print("x" * 2**20, file=sys.stderr)
    return response


if sys.argv[2:]:
    quiet = dict.fromkeys(["stdin", "stdout"], subprocess.DEVNULL)
    child = subprocess.Popen(["sleep", "3600"], **quiet)
    with open(sys.argv[2], "a") as ids:  # noqa: PTH123
        print(os.getpid(), child.pid, file=ids)

for line in sys.stdin:
    request = json.loads(line)
    if request["op"] == "hello":
        response = {"id": request["id"], "output": HELLOS.get(MANNER, {"operations": ["decode"]})}
    else:
        response = misbehave({"id": request["id"], "output": decode(**request["input"])})
    print(json.dumps(response), end="\r\n" if MANNER == "chatters" else "\n", flush=True)

if MANNER == "lingers":
    time.sleep(3600)
