"""Table 1 of the paper."""

import pandas as pd

DRIVES = ("iodrive-slc", "micron-p300", "ocz-vertex-3")
PAGE_BYTES = 8192
TABLE_PAGES_TIMES_F = 321_600
# For each memory in MB: M in pages, B, and O and I in KB.
BUFFERS = {
    5: (624, 517, 8, 856),
    10: (1248, 259, 32, 1696),
    20: (2496, 130, 152, 208),
    30: (3744, 87, 336, 720),
    50: (6240, 53, 920, 1160),
    100: (12480, 27, 3560, 3720),
    200: (24960, 14, 13312, 13312),
}


def _seconds(*of_each_drive: list[float]) -> pd.DataFrame:
    return pd.DataFrame(dict(zip(DRIVES, of_each_drive, strict=True)), index=list(BUFFERS))


N_HASH_TOTAL_S = _seconds(
    [7.98, 7.4, 9.09, 7.96, 7.85, 7.51, 7.38],
    [23.3, 17.46, 17.7, 15.44, 15.16, 14.57, 14.89],
    [15.93, 11.72, 13.11, 11.56, 11.08, 10.35, 10.59],
)
CLASSIC_TOTAL_S = _seconds(
    [27.56, 13.58, 11.61, 9.17, 8.75, 7.48, 7.29],
    [30.24, 20.65, 18.54, 16.57, 15.39, 14.56, 14.71],
    [22.76, 15.18, 15.43, 12.49, 11.62, 10.99, 10.71],
)
CLASSIC_READ_S = _seconds(
    [3.16, 3.05, 4.94, 3.65, 3.55, 3.04, 2.82],
    [6.09, 5.84, 7.22, 6.24, 5.96, 5.83, 5.68],
    [5.52, 5.29, 8.3, 6.15, 5.21, 4.59, 4.25],
)
CLASSIC_WRITE_S = _seconds(
    [21.85, 8.38, 4.56, 3.91, 3.89, 3.59, 3.48],
    [21.75, 12.32, 8.97, 8.46, 7.97, 7.62, 7.95],
    [15.05, 7.56, 4.89, 4.57, 5.05, 5.38, 5.42],
)
