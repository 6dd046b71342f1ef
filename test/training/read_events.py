"""Prints a folder's scalars as TensorBoard's own loader reads them."""
import json
import sys

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

events = EventAccumulator(sys.argv[1], size_guidance={"scalars": 0})
events.Reload()
print(json.dumps({tag: [[each.step, repr(each.value)] for each in events.Scalars(tag)] for tag in events.Tags()["scalars"]}))
