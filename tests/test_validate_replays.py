import numpy as np
import pandas as pd
import pytest

import ssdtwin
from support import PAGE


def test_validate_spreads_packs_and_preloads_as_a_replay_does(tmp_path, small):
    offsets = np.random.default_rng(1).integers(0, 2**27, 600) * PAGE
    columns = {"time_ns": np.arange(600) // 100 * 10**7, "op": "read", "offset_bytes": offsets, "size_bytes": PAGE}
    pd.DataFrame(columns | {"latency_ns": 60_000}).to_csv(trace := tmp_path / "t.csv", index=False)
    expected = ssdtwin.replay(trace, small, state="fresh", seed=3).latency_us
    predicted = ssdtwin.validate(trace, small, state="fresh", seed=3).totals[0].predicted_latencies.summary()
    assert (predicted.p50, predicted.p99) == pytest.approx((expected.p50, expected.p99))
    assert 50 <= predicted.p50 <= predicted.p99 < 200
