"""A hash of a photo's pixels, by which a checkpoint knows the photos that it trained on.

Checkpoints store these hashes, so their definition is part of the checkpoint format. The picture
is shrunk to 64 x 64 grey pixels, and each of the 256 bits is the sign of one coefficient of its
cosine transform. Coarser detail than this band would confuse the days of a fixed camera.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from teabud_mm.annotations.leaks.links import connected_groups
from teabud_mm.annotations.leaks.neighbours import near_pairs
from teabud_mm.cache_folder import entry_name, file_stamp, read_entry, write_entry
from teabud_mm.images.decoding import decode, read_comment
from teabud_mm.parallel import map_in_threads

SIDE = 64
BAND = slice(16, 32)
HASH_BYTES = 32
# Saving again, resizing or blurring changed up to 12 bits of real photos. The same tea bushes on
# another day differed by 34 or more.
MAX_DISTANCE = 16
SOURCE_MARK = b"teabud_mm source "

PixelLoader = Callable[[Path], np.ndarray]


def hash_pixels(bgr: np.ndarray) -> bytes:
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY).astype(np.float32)
    small = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.packbits(cv2.dct(small)[BAND, BAND] > 0).tobytes()


def source_comment(hashes: np.ndarray) -> bytes:
    """Return the JPEG comment that ties a tile or a variant to the photo with these hashes."""
    return SOURCE_MARK + hashes[1].tobytes().hex().encode()


def hash_photos(paths: Sequence[Path], load: PixelLoader | None = None) -> np.ndarray:
    """Return N x 2 x 32 bytes: each photo's own hash, and that of the photo it was made from.

    Args:
        load: Gives a photo's BGR pixels, where that is faster than decoding its file.
    """

    def compute(path: Path) -> bytes:
        own = hash_pixels(load(path) if load else decode(path, 4 * SIDE))
        source = re.fullmatch(SOURCE_MARK + rb"([0-9a-f]{64})", read_comment(path))
        return own + (bytes.fromhex(source[1].decode()) if source else own)

    # The cache has one entry for each folder, so that any choice of its photos finds them.
    keys = {path: entry_name(file_stamp(path), "") for path in paths}
    entries = {
        folder: read_entry("hashes", (str(folder),)) or {} for folder in {x.parent for x in keys}
    }
    missing = [path for path, key in keys.items() if key not in entries[path.parent]]
    for path, both in zip(missing, map_in_threads(compute, missing, "Hashing"), strict=True):
        entries[path.parent][keys[path]] = both
    for folder in {path.parent for path in missing}:
        write_entry("hashes", (str(folder),), entries[folder])
    joined = b"".join(entries[path.parent][keys[path]] for path in paths)
    return np.frombuffer(joined, np.uint8).reshape(-1, 2, HASH_BYTES)


def find_known(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Say which of ``hashes`` are near a ``known`` one, under any flip or quarter turn."""
    bits = np.unpackbits(hashes, axis=1).reshape(-1, 16, 16)
    # A flip changes the sign of every second coefficient along its axis.
    odd = np.arange(16, dtype=np.uint8) % 2
    flips = (bits, bits ^ odd, bits ^ odd[:, None], bits ^ odd ^ odd[:, None])
    turned = np.stack([x for flipped in flips for x in (flipped, flipped.swapaxes(1, 2))], 1)
    rows = np.concatenate([known, np.packbits(turned.reshape(-1, 256), axis=1)])
    pairs = np.column_stack(near_pairs(rows, key_bytes=3, max_distance=MAX_DISTANCE)).tolist()
    # A group is named by its lowest row, and the known rows come first.
    groups = np.array(connected_groups(len(rows), pairs), int)
    return (groups[len(known) :] < len(known)).reshape(-1, 8).any(1)
