"""A firmware that prints, allocates and logs, and what the host should get from it."""

from boards import firmware, with_main

from gpusonde.events.sink import Sink

ALL_SIGNALS = """gpusonde_port_write("boot\\n", 5);
GPUSONDE_PRINTF("x=%d y=%f %s", -3, 0.5f, "go");
GPUSONDE_ALLOCATED(GPUSONDE_DEVICE_LOCAL, 0x1000, 300);
GPUSONDE_ALLOCATED(GPUSONDE_HOST_LOCAL, 0x1000, 20);
GPUSONDE_LOG(GPUSONDE_KERNEL, 1, "conv %u", 7u);
GPUSONDE_LOG(GPUSONDE_SYNC, 4, "waited");
GPUSONDE_FREED(GPUSONDE_HOST_LOCAL, 0x1000);
gpusonde_port_write("caf\\xc3\\xa9\\n", 6);
GPUSONDE_PRINTF("done");"""
LINES = ["boot", "app.c:2 x=-3 y=0.500000 go", "café", "app.c:9 done"]
ROWS = [("HOST_LOCAL", 20, 20, 20, 0), ("DEVICE_LOCAL", 300, 300, 0, 300)]


def all_signals(more=""):
    return firmware(with_main(ALL_SIGNALS + more))


class Collected(Sink):
    def __init__(self):
        self.lines, self.text, self.said = [], b"", []

    def interleaved(self, batch, output):
        self.lines += b"".join(batch.lines(prefix=False)).splitlines()
        self.text += b"".join(text for _, text in output)

    def notice(self, notice):
        self.said.append(notice.text)
