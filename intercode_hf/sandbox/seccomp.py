"""A system call filter for bubblewrap. Namespaces cover neither kernel keyrings nor sockets to a hypervisor."""

import errno
import os
import socket
import struct

# For each processor: its audit code, socket(2), and the first and last of the keyring calls.
SYSCALLS = {"x86_64": (0xC000003E, 41, 248, 250), "aarch64": (0xC00000B7, 198, 217, 219)}
LOAD, IF_EQUAL, IF_ABOVE, RETURN = 0x20, 0x15, 0x25, 0x06
NUMBER, PROCESSOR, FIRST_ARGUMENT = 0, 4, 16
ALLOW, REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM
LAST_NATIVE_CALL = 0x3FFFFFFF


def program() -> bytes:
    processor, socket_call, first_key_call, last_key_call = SYSCALLS[os.uname().machine]
    # Each step is (operation, steps to skip if true, steps to skip if false, operand).
    steps = [
        (LOAD, 0, 0, PROCESSOR),
        (IF_EQUAL, 0, 8, processor),
        (LOAD, 0, 0, NUMBER),
        (IF_ABOVE, 6, 0, LAST_NATIVE_CALL),
        (IF_ABOVE, 4, 0, last_key_call),
        (IF_ABOVE, 4, 0, first_key_call - 1),
        (IF_EQUAL, 0, 2, socket_call),
        (LOAD, 0, 0, FIRST_ARGUMENT),
        (IF_EQUAL, 1, 0, socket.AF_VSOCK),
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, REFUSE),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in steps)
