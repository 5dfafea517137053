"""What a sensor process and the coordinator say to each other. Each message is [kind, fields…]."""

from enum import IntEnum

VERSION = 1
PULSE_SECONDS = 1.0


class Up(IntEnum):
    """From a sensor."""

    HELLO = 0  # protocol version, the sensor it wants to be or None, its address, its pid
    READY = 1  # its links are proven
    REPORT = 2  # a `Report`
    PULSE = 3  # the round it is in, and the neighbours it waits for
    FAILED = 4  # a traceback


class Down(IntEnum):
    """From the coordinator."""

    REFUSE = 0  # why
    ADMIT = 1  # a `Membership`
    LINK = 2  # the last finished round, and the addresses of the neighbours to connect to afresh
    RUN = 3  # a `Block`
    ABSENT = 4  # a neighbour whose ticks will not come
    PULSE = 5
    CRASH = 6
    STOP = 7
