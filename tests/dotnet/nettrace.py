"""Reads the events of a .nettrace file of format 4 or 5, as .NET 8 to 10 write it."""

import struct
from typing import NamedTuple


class Record(NamedTuple):
    time: int
    thread: int
    provider: str
    id: int
    version: int
    payload: bytes


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def more(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data), "the data ends early"
        return self.data[self.at - size : self.at]

    def unpack(self, layout):
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))

    def one(self, layout):
        return self.unpack(layout)[0]

    def rows(self, layout, count):
        return list(struct.iter_unpack(f"<{layout}", self.take(count * struct.calcsize(f"<{layout}"))))

    def varint(self):
        value = shift = 0
        while True:
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value

    def text(self):
        end = self.data.index(b"\0\0", self.at)
        while (end - self.at) % 2:
            end = self.data.index(b"\0\0", end + 1)
        return self.take(end + 2 - self.at)[:-2].decode("utf-16-le")


def blocks(data):
    """Yields the name and the contents of each block."""
    stream = Cursor(data)
    assert stream.take(32) == b"Nettrace\x14\0\0\0!FastSerialization.1", "not a known format"
    while (tag := stream.one("B")) != 1:
        assert (tag, *stream.unpack("BB")) == (5, 5, 1), "no object starts here"
        name = stream.take(stream.unpack("iii")[2]).decode()
        stream.take(1)
        if name == "Trace":
            stream.take(48)
        else:
            size = stream.one("i")
            stream.take(-stream.at % 4)
            yield name, Cursor(stream.take(size))
        assert stream.one("B") == 6, f"{name} does not end here"


def blobs(block):
    """Yields (kind, writer, sequence number, thread, time, payload). A header omits what has not changed."""
    header_size, compressed = block.unpack("hh")
    assert compressed & 1, "the headers are not compressed"
    block.take(header_size - 4)
    kind = writer = number = thread = time = size = 0
    while block.more():
        present = block.one("B")
        if present & 1:
            kind = block.varint()
        if present & 2:
            number += block.varint()
            writer = block.varint()
            block.varint()  # the processor
        number = (number + (kind != 0)) % 2**32
        if present & 4:
            thread = block.varint()
        if present & 8:
            block.varint()  # the stack
        time = (time + block.varint()) % 2**64
        block.take(16 * (bool(present & 16) + bool(present & 32)))  # the activities
        if present & 128:
            size = block.varint()
        yield kind, writer, number, thread, time, block.take(size)


def read(path):
    """Returns the records in the order of time, and fails if the runtime dropped any."""
    kinds, last_numbers, records = {}, {}, []
    for name, block in blocks(path.read_bytes()):
        if name == "MetadataBlock":
            for *_, payload in blobs(block):
                fields = Cursor(payload)
                kind, provider, event, _ = fields.one("i"), fields.text(), fields.one("i"), fields.text()
                kinds[kind] = (provider, event, fields.unpack("qi")[1])
        elif name == "EventBlock":
            for kind, writer, number, thread, time, payload in blobs(block):
                assert number in (1, last_numbers.get(writer, 0) + 1), "events were dropped"
                last_numbers[writer] = number
                records.append(Record(time, thread, *kinds[kind], payload))
    return sorted(records, key=lambda record: record.time)
