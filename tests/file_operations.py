"""A seeded run of random file operations in the working folder: `file_operations.py SEED COUNT LOG`.

The log has each one's outcome, so two file systems that behave alike give the same log.
"""

import errno
import hashlib
import mmap
import os
import random
import sys
from pathlib import Path

NOT_OPEN = 999
NAMES = [Path(folder, name) for folder in ("", "a", "b", "a/b") for name in ("a", "b", "f", "g", "é h")]


class Operations:
    def __init__(self, seed):
        self.draw, self.open_files = random.Random(seed), []

    def name(self):
        return self.draw.choice(NAMES)

    def file(self):
        return self.draw.choice(self.open_files) if self.open_files else NOT_OPEN

    def size(self):
        return self.draw.choice([1, 100, 4096, 5000, 65536, 70000, 300_000])

    def place(self):
        return self.draw.choice([0, 4096, self.size(), self.size() + self.size(), 5_000_000])

    def do_open(self):
        extra = self.draw.choice([0, 0, os.O_TRUNC, os.O_APPEND, os.O_EXCL, os.O_DSYNC])
        self.open_files.append(os.open(self.name(), os.O_RDWR | os.O_CREAT | extra, self.draw.choice([0o666, 0o600])))

    def do_close(self):
        if len(self.open_files) > 3:
            os.close(self.open_files.pop(self.draw.randrange(len(self.open_files))))

    def do_write(self):
        return os.pwrite(self.file(), self.draw.randbytes(self.size()), self.place())

    def do_read(self):
        return os.pread(self.file(), self.size(), self.place())

    def do_direct(self):
        descriptor = os.open(self.name(), os.O_RDWR | os.O_DIRECT)
        try:
            aligned, place = mmap.mmap(-1, 8192), self.place() // 4096 * 4096
            aligned.write(self.draw.randbytes(8192))
            os.pwritev(descriptor, [aligned], place)
            return aligned[: os.preadv(descriptor, [aligned], 0)]
        finally:
            os.close(descriptor)

    def do_map(self):
        descriptor, data = self.file(), self.draw.randbytes(10)
        if (size := os.fstat(descriptor).st_size) > 10:
            with mmap.mmap(descriptor, size) as mapped:
                at = self.draw.randrange(size - 10)
                before, mapped[at : at + 10] = mapped[at : at + 10], data
                return before
        return None

    def do_truncate(self):
        os.ftruncate(self.file(), self.place())

    def do_allocate(self):
        os.posix_fallocate(self.file(), self.place(), self.size())

    def do_sync(self):
        self.draw.choice([os.fsync, os.fdatasync])(self.file())

    def do_forget_pages(self):
        os.fdatasync(descriptor := self.file())
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)

    def do_stat(self):
        found = os.fstat(self.file())
        return found.st_size, found.st_mode, found.st_nlink

    def do_list(self):
        return sorted(self.name().parent.iterdir())

    def do_make_folder(self):
        self.draw.choice([Path("a"), Path("b"), Path("a/b")]).mkdir()

    def do_remove_folder(self):
        self.name().rmdir()

    def do_unlink(self):
        self.name().unlink()

    def do_rename(self):
        self.name().rename(self.name())

    def do_link(self):
        os.link(self.name(), self.name(), follow_symlinks=False)

    def do_symlink(self):
        self.name().symlink_to(self.draw.choice(["f", "g", "missing"]))

    def do_change_mode(self):
        os.fchmod(self.file(), self.draw.choice([0o600, 0o755, 0o666]))


def main(seed, count, log):
    os.umask(0)
    operations = Operations(int(seed))
    kinds = [name for name in dir(operations) if name.startswith("do_")] + ["do_write", "do_open", "do_unlink"] * 2
    with Path(log).open("w") as lines:
        for _ in range(int(count)):
            kind = operations.draw.choice(kinds)
            try:
                outcome = hashlib.sha1(repr(getattr(operations, kind)()).encode()).hexdigest()
            except OSError as error:
                outcome = errno.errorcode[error.errno]
            print(kind, outcome, file=lines)


if __name__ == "__main__":
    main(*sys.argv[1:])
