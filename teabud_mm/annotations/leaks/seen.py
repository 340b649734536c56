"""The photos that a model has trained on, and the val or test photos that show them again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np

from teabud_mm.annotations.leaks.between_splits import find_leaks
from teabud_mm.annotations.leaks.photo_hash import HASH_BYTES, PixelLoader, find_known, hash_photos
from teabud_mm.cache_folder import file_stamp, read_entry, write_entry
from teabud_mm.files import file_key

SEARCH_VERSION = 1  # Raise it whenever the same photos would give other leaks.


@dataclass(frozen=True, eq=False)
class SeenPhotos:
    """What a checkpoint and its ancestors trained on.

    Args:
        hashes: N x 32 bytes from ``hash_photos``.
        file_keys: The ``file_key`` of photos, which is all that checkpoints of format 1 knew.
    """

    hashes: np.ndarray = field(default_factory=lambda: np.zeros((0, HASH_BYTES), np.uint8))
    file_keys: frozenset[int] = frozenset()

    @classmethod
    def of(cls, paths: Sequence[Path], load: PixelLoader | None = None) -> "SeenPhotos":
        return cls(hash_photos(paths, load).reshape(-1, HASH_BYTES))

    def __bool__(self) -> bool:
        return bool(len(self.hashes) or self.file_keys)

    def __or__(self, other: "SeenPhotos") -> "SeenPhotos":
        hashes = np.unique(np.concatenate([self.hashes, other.hashes]), axis=0)
        return SeenPhotos(hashes, self.file_keys | other.file_keys)

    def among(self, paths: Sequence[Path], load: PixelLoader | None = None) -> set[Path]:
        """Return those of ``paths`` that were trained on."""
        seen = {path for path in paths if self.file_keys and file_key(path) in self.file_keys}
        if len(self.hashes):
            found = find_known(hash_photos(paths, load).reshape(-1, HASH_BYTES), self.hashes)
            seen.update(compress(paths, found.reshape(-1, 2).any(1)))
        return seen


def find_leaked(
    scored: Sequence[Path],
    seen: SeenPhotos,
    trained: Collection[Path],
    load: PixelLoader | None = None,
) -> set[Path]:
    """Return the photos of ``scored`` that were trained on, or share pixels with one that was.

    Args:
        trained: The training photos whose files are at hand. Only in these can crops and
            strongly altered copies be found, since a hash does not show them.
    """
    leaked = seen.among(scored, load) | set(scored).intersection(trained)
    splits = dict(train=sorted(leaked.union(trained)), val=sorted(set(scored) - leaked))
    if not all(splits.values()):
        return leaked
    key = (SEARCH_VERSION, [list(map(file_stamp, paths)) for paths in splits.values()])
    found = read_entry("leaks", key)
    if found is None:
        names = {leak.image for leak in find_leaks(splits, within_sides=False, load=load).leaks}
        found = [str(path) in names for path in splits["val"]]
        write_entry("leaks", key, found)
    return leaked.union(compress(splits["val"], found))
