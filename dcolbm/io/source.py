"""A user's file as bytes or text, whether plain, gzipped or inside a QIIME 2 artifact."""

import csv
import errno
import gzip
import hashlib
import io
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, cast

import charset_normalizer

from dcolbm.errors import InputError, examples
from dcolbm.io import limits

_BLOCK = 1 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_RAW_BYTES = {0xDC00 + byte: byte for byte in range(128, 256)}  # as Python escapes them


@dataclass(frozen=True)
class Source:
    path: Path
    gzipped: bool = False
    member: str | None = None  # of a zip archive

    def open(self) -> IO[bytes]:
        if self.member:
            return zipfile.ZipFile(self.path).open(self.member)
        return cast(IO[bytes], gzip.open(self.path)) if self.gzipped else self.path.open("rb")

    @cached_property
    def head(self) -> bytes:
        """The first bytes, which a format is recognised by. A folder has none."""
        if self.path.is_dir():
            return b""
        with self.open() as stream:
            return stream.read(4096)

    @cached_property
    def _encoding(self) -> str:
        with self.open() as stream:
            blocks = iter(lambda: stream.read(_BLOCK), b"")
            # Only bytes outside ASCII tell encodings apart, and the first may come late.
            telling = next((block for block in blocks if not block.isascii()), b"")
            if not self.head.startswith((b"\xff\xfe", b"\xfe\xff")):
                telling += stream.readline(_BLOCK)
            else:
                telling = self.head
        found = charset_normalizer.from_bytes(
            telling, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False
        ).best()
        if found is None:
            raise InputError("is in no format that dcolbm reads, nor UTF-8, UTF-16 or Latin-1 text")
        return found.encoding.replace("utf_8", "utf_8_sig")

    def text(self) -> IO[str]:
        return io.TextIOWrapper(self.open(), self._encoding)

    @contextmanager
    def seekable(self) -> Iterator[Path]:
        """The content as a plain file, for the libraries that jump about in it."""
        if not (self.gzipped or self.member):
            yield self.path
            return
        with self.open() as packed, tempfile.NamedTemporaryFile(prefix="dcolbm-") as plain:
            while block := packed.read(_BLOCK):
                plain.write(block)
                check_expansion(self.path, plain.tell())
            plain.flush()
            yield Path(plain.name)


@contextmanager
def reading(path: str | Path, artifact_suffix: str) -> Iterator[Source]:
    """Open a file, and put its name on whatever goes wrong while it is read.

    From a QIIME 2 artifact, this takes the data file that ends in `artifact_suffix`.
    """
    try:
        yield _unpack(Path(path), artifact_suffix)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: the compressed file is cut off or damaged ({error})") from error
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"{path}: can't be read as text ({error})") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except OSError as error:
        if error.errno != errno.EINVAL:  # which a zip archive's own offsets lead to
            raise
        raise InputError(f"{path}: the compressed file is cut off or damaged") from error


def _unpack(path: Path, artifact_suffix: str) -> Source:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError("is a pipe or a device, and dcolbm reads a file twice: save it first")
    plain = Source(path)
    if plain.head.startswith(b"\x1f\x8b"):
        return Source(path, gzipped=True)
    if not plain.head.startswith(b"PK\x03\x04"):
        return plain
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        check_expansion(path, sum(entry.file_size for entry in archive.infolist()))
    if "[Content_Types].xml" in names:  # a workbook
        return plain
    data = [name for name in names if PurePosixPath(name).parts[1:-1] == ("data",)]
    wanted = [name for name in data if name.endswith(artifact_suffix)]
    if len(wanted) != 1:
        held = examples(PurePosixPath(name).name for name in data or names)
        raise InputError(
            f"is not a QIIME 2 artifact with one {artifact_suffix} file: it has {held}"
        )
    return Source(path, member=wanted[0])


def check_expansion(path: Path, size: int) -> None:
    limit = max(limits.EXPANSION * path.stat().st_size, limits.EXPANSION_FREE_BYTES)
    limits.check(size, limit, "bytes once unpacked")


def checksum(path: Path) -> str:
    """The SHA-256 of a file, or of a folder's files in order."""
    digest = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as stream:
                hashlib.file_digest(stream, lambda: digest)
    return digest.hexdigest()


def stem(path: str | Path) -> str:
    """A file's name without its endings: `gut.tsv.gz` is `gut`."""
    return Path(file_name(path).removesuffix(".gz")).stem


def file_name(path: str | Path) -> str:
    return printable(Path(path).name)


def printable(text: str) -> str:
    """With any bytes of a file's name that were not UTF-8 taken as Latin-1."""
    return text.translate(_RAW_BYTES)
