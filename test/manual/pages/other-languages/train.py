"""Stands for a training job that knows nothing of tensorglass."""
for step in range(10):
    sum(range(1_000_000))
