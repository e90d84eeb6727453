"""Reads a Perfetto export with Perfetto's own schema, and checks that its slices nest."""

import sys
from pathlib import Path

from google.protobuf.message import Message
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from reading import show, sums


def without_unknown_fields(message: Message) -> bytes:
    message.DiscardUnknownFields()
    return bytes(message.SerializeToString())


data = Path(sys.argv[1]).read_bytes()
trace = Trace.FromString(data)
assert len(without_unknown_fields(Trace.FromString(data))) == len(data)

names: dict[int, str] = {}
tracks: dict[int, str] = {}
stacks: dict[int, list[str]] = {}
reached: dict[int, int] = {}
innermost: list[tuple[str, float]] = []
totals: list[tuple[str, float]] = []
for packet in trace.packet:
    names.update((name.iid, name.name) for name in packet.interned_data.event_names)
    if packet.HasField("track_descriptor"):
        track = packet.track_descriptor
        assert track.uuid not in tracks and track.parent_uuid in (0, *tracks)
        tracks[track.uuid] = track.name or track.thread.thread_name or track.process.process_name
        stacks[track.uuid], reached[track.uuid] = [], 0
    if packet.HasField("track_event"):
        event = packet.track_event
        stack, passed = stacks[event.track_uuid], packet.timestamp - reached[event.track_uuid]
        assert passed >= 0
        reached[event.track_uuid] = packet.timestamp
        innermost += [(name, passed / 1e9) for name in stack[-1:]]
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            stack.append(names[event.name_iid])
        elif event.type == TrackEvent.TYPE_SLICE_END:
            stack.pop()
        for total in event.debug_annotations:
            totals.append((total.name, total.double_value))
            totals += [(f"{total.name}: {it.name}", it.double_value) for it in total.dict_entries]
assert not any(stacks.values())

show(sums(totals)["cpu"], sums(innermost), totals=sums(totals), tracks=list(tracks.values()))
