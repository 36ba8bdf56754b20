"""Commands that set up their own process.

`preexec_fn` would fork, and gRPC's fork handlers can kill a child once an earlier test has used it.
"""

import sys


def _after(setup, command):
    script = f"import os, resource, signal, sys; {setup}; os.execvp(sys.argv[1], sys.argv[1:])"
    return [sys.executable, "-c", script, *command]


def interruptible(command):
    """A shell's background job inherits an ignored SIGINT."""
    return _after("signal.signal(signal.SIGINT, signal.SIG_DFL)", command)


def within_memory(cap, command):
    return _after(f"resource.setrlimit(resource.RLIMIT_AS, ({cap}, {cap}))", command)
