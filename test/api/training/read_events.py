"""Prints a folder's scalars, or its histograms, as TensorBoard's own loader reads them."""
import json
import sys

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

events = EventAccumulator(sys.argv[1], size_guidance={"scalars": 0, "histograms": 0})
events.Reload()
if sys.argv[2:] == ["histograms"]:
    rows = lambda tag: [{"step": each.step, **vars(each.histogram_value)} for each in events.Histograms(tag)]
    print(json.dumps({tag: rows(tag) for tag in events.Tags()["histograms"]}))
    sys.exit()
print(json.dumps({tag: [[each.step, repr(each.value)] for each in events.Scalars(tag)] for tag in events.Tags()["scalars"]}))
