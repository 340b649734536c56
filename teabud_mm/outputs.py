"""The rule for every command's results: replace or move only what it wrote, and keep that.

Each command lists the names that it has written in a hidden file of their folder. An earlier
result moves into ``earlier_<time>/``. A file that is not on the list is the user's, and stops
the command before it writes anything.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from teabud_mm.errors import UserError
from teabud_mm.files import write_atomically

OWN_PREFIX = ".teabud-"
ARCHIVE_PREFIX = "earlier_"


def written_names(folder: str | Path, listing: Iterable[str]) -> set[str]:
    """Return the names in a folder's ``listing`` that any of our commands wrote."""
    lists = (name for name in listing if name.startswith(OWN_PREFIX) and name.endswith(".list"))
    return {name for own in lists for name in _read_list(Path(folder, own))}


def _read_list(path: Path) -> set[str]:
    """The names are separated by a slash, since no name can hold one."""
    return (
        set(os.fsdecode(path.read_bytes()).split("/")) - {"", ".", ".."} if path.exists() else set()
    )


class OutputFolder(AbstractContextManager):
    """A folder in which one command writes its results. Entering it takes its lock.

    Args:
        path: The folder. It is made when it is entered.
        command: Names the list. Two commands cannot replace each other's files.
        option: The command's option for choosing another folder, for messages.

    Example:
        >>> with OutputFolder(Path("out"), "check") as folder:
        ...     folder.claim(["report.json"])
        ...     write_json(folder.path / "report.json", report)
    """

    def __init__(self, path: str | Path, command: str, option: str = "--work-dir") -> None:
        self.path, self.option = Path(path), option
        self._list = self.path / f"{OWN_PREFIX}{command}.list"
        self._scratch = self._list.with_suffix(".scratch")
        self._lock_file = self._list.with_suffix(".lock")

    def __enter__(self) -> "OutputFolder":
        self.path.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._lock_file)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise UserError(
                f"another run is writing in {self.path}; pass another {self.option}"
            ) from None
        shutil.rmtree(self._scratch, ignore_errors=True)  # A killed run may have left it.
        return self

    def __exit__(self, *_: object) -> None:
        try:
            shutil.rmtree(self._scratch, ignore_errors=True)
            # A name that was claimed and never written may later be the user's.
            if (present := set(self._present(self.written))) != self.written:
                self._record(present)
        finally:
            self._lock.release()

    @property
    def written(self) -> set[str]:
        return _read_list(self._list)

    def scratch(self) -> Path:
        """Return a folder for work in progress. It is deleted at the end, or by the next run."""
        self._scratch.mkdir(exist_ok=True)
        return self._scratch

    def check(self, names: Iterable[str]) -> None:
        """Refuse if any of ``names`` is there, and this command did not write it."""
        for name in self._present(set(names) - self.written):
            raise UserError(
                f"{self.path / name} exists, and is not on this command's list of its own results. "
                f"Move it away, or pass another {self.option}"
            )

    def claim(self, names: Iterable[str], outdated: Iterable[str] = ()) -> Path | None:
        """Make room for ``names``, and return the folder to which earlier results were moved.

        Args:
            outdated: More names that belong to the earlier result, and so move with it.
        """
        names = set(names)
        self.check(names)
        earlier = self._present((names | set(outdated)) & self.written)
        archive = None
        if earlier:
            prefix = time.strftime(f"{ARCHIVE_PREFIX}%Y%m%d_%H%M%S_")
            archive = Path(tempfile.mkdtemp(prefix=prefix, dir=self.path))
            archive.chmod(self.path.stat().st_mode)
            shutil.copyfile(self._list, archive / self._list.name)
            for name in earlier:
                (self.path / name).rename(archive / name)
        self._record(self.written - set(earlier) | names)
        return archive

    def adopt(self, names: Iterable[str]) -> None:
        """List ``names`` as this command's and leave them in place, for a run that goes on."""
        self._record(self.written | set(names))

    def _present(self, names: set[str]) -> list[str]:
        return [name for name in sorted(names) if os.path.lexists(self.path / name)]

    def _record(self, names: set[str]) -> None:
        write_atomically(self._list, os.fsencode("/".join(sorted(names))))


def refuse_used_folder(path: Path) -> None:
    if os.path.lexists(path) and any(not x.name.startswith(OWN_PREFIX) for x in path.iterdir()):
        raise UserError(f"{path} is not empty; name a new folder")


@contextmanager
def new_folder(path: Path, command: str) -> Iterator[Path]:
    """Yield a draft of a new dataset, and move it into ``path`` only if all of it was written.

    Its files are not listed as results, because later commands must read them as data.
    """
    with OutputFolder(path, command, "folder") as folder:
        refuse_used_folder(path)
        yield folder.scratch()
        # The description comes last, since it makes the folder a dataset.
        for entry in sorted(folder.scratch().iterdir(), key=lambda x: x.suffix == ".yaml"):
            entry.rename(path / entry.name)
