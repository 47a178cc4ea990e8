"""A caller's frame as the scorer types it."""

import pandas as pd

from scoreline.reading.replay import replay_columns


def replay_frame(frame, reading, required):
    return pd.DataFrame(replay_columns(frame, reading, required), index=pd.RangeIndex(len(frame)))
