"""Near neighbours among millions of binary descriptors, by sorting instead of comparing all."""

import numpy as np

ROUNDS = 24
REACH = 2
CHUNK = 2**18
_BITS_SET = np.unpackbits(np.arange(2**16, dtype=np.uint16).view(np.uint8)).reshape(-1, 16)
_BIT_COUNTS = _BITS_SET.sum(1, dtype=np.uint8)


def near_pairs(
    rows: np.ndarray, key_bytes: int, max_distance: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of pairs of 32-byte ``rows`` that differ in few bits, the lower first.

    Each round sorts the rows by a few of their bytes and compares neighbours that agree on
    those. A row is compared with only the next ``REACH``, so equal rows give few pairs.
    """
    rng, words = np.random.default_rng(0), rows.view(np.uint16)
    found = [np.zeros(0, np.int64)]
    for _ in range(ROUNDS):
        # Key and row number share one word, which numpy sorts much faster than it argsorts.
        packed = np.arange(len(rows), dtype="<u8")
        columns = rng.choice(32, key_bytes, replace=False)
        packed.view(np.uint8).reshape(-1, 8)[:, 4 : 4 + key_bytes] = rows[:, columns]
        packed.sort()
        order, keys = packed.view("<u4").reshape(-1, 2).T
        for step in range(1, REACH + 1):
            same = np.flatnonzero(keys[step:] == keys[:-step])
            for start in range(0, len(same), CHUNK):
                places = same[start : start + CHUNK]
                low, high = order[places].astype(np.int64), order[places + step]
                near = _BIT_COUNTS[words[low] ^ words[high]].sum(1) <= max_distance
                found.append((low << 32 | high)[near])
        found = [np.unique(np.concatenate(found))]
    return found[0] >> 32, found[0] & 2**32 - 1
