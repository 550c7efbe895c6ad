"""A text file as blocks of whole lines in UTF-8."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import TextIOWrapper
from math import inf
from os import SEEK_END
from typing import IO

import numpy as np

from whyrec.errors import InputError, TooLarge
from whyrec.ingest.limits import MAX_LINE_BYTES

BLOCK_BYTES = 2**22
_START_BYTES = 2**18
_QUOTED_BYTES = 2**20  # how far a block grows to take in the rest of a quoted cell
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_ADVICE = "Name its encoding with --encoding, such as cp1250, shift_jis or utf-16-le, or save it as UTF-8."


@dataclass(frozen=True)
class TextBlock:
    data: bytes
    lines: range
    share: float  # of the file, up to the block's end


class Text:
    def __init__(
        self, file: IO[bytes], encoding: str | None, usual: str | None, scratch: Callable[[], IO[bytes]]
    ) -> None:
        self.encoding = codecs.lookup(encoding or _encoding(file, usual)).name
        file.seek(0)
        start = file.read(_START_BYTES)
        if self.encoding != "utf-8" or start.count(b"\r") > start.count(b"\r\n") + start.endswith(b"\r"):
            file = _recoded(file, self.encoding, scratch())
        self._file, self.size = file, file.seek(0, SEEK_END)
        self.start = self.rewound().read(_START_BYTES) + b"".join(file.readline(2**20) for _ in range(2))
        if not self.start.strip():
            raise InputError("The file is empty.")
        if 0 in self.start[:2] or self.start.count(0) > len(self.start) / 2:
            raise InputError(f"The file is not a table in a known format and encoding. If it is text: {_ADVICE}")

    def described(self, kind: str) -> str:
        return kind if self.encoding == "utf-8" else f"{kind} in {self.encoding}"

    def rewound(self) -> IO[bytes]:
        self._file.seek(0)
        if self._file.read(3) != codecs.BOM_UTF8:
            self._file.seek(0)
        return self._file

    def blocks(self, first_line: int = 1, quoted: bool = False) -> Iterator[TextBlock]:
        """With `quoted`, a block does not end between a pair of quotes."""
        file = self.rewound()
        for _ in range(first_line - 1):
            file.readline()
        while data := _read_lines(file, BLOCK_BYTES):
            if quoted and b'"' in data and _count(data, '"') % 2:
                data += _up_to_closing_quote(file)
            check_utf8(data, first_line)
            lines = range(first_line, first_line + _count(data, "\n") + (not data.endswith(b"\n")))
            yield TextBlock(data, lines, file.tell() / self.size)
            first_line = lines.stop


def _encoding(file: IO[bytes], usual: str | None) -> str:
    """Only bytes outside ASCII tell encodings apart, and the first of them may come late."""
    while (sample := file.read(_START_BYTES)) and sample.isascii():
        pass
    if not sample:
        return "utf-8"
    # The sample must end on a whole character.
    sample = sample[:64] if sample.startswith((b"\xff\xfe", b"\xfe\xff")) else sample + file.readline(2**20)
    from charset_normalizer import from_bytes

    # Its own ranking can put Windows-1252 above valid UTF-8, which hardly ever comes about by chance.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if usual and (match is None or match.encoding == "cp1252"):
        return usual
    if match is None:
        raise InputError(f"The file is not a table in UTF-8, UTF-16 or Windows-1252. If it is text: {_ADVICE}")
    return match.encoding


def _recoded(file: IO[bytes], encoding: str, target: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    source = TextIOWrapper(file, encoding)
    try:
        while text := source.read(BLOCK_BYTES):
            target.write(text.encode())
    except UnicodeError:
        raise InputError(f"The file is not {encoding} throughout. {_ADVICE}") from None
    finally:
        source.detach()
    return target


def _read_lines(file: IO[bytes], size: int) -> bytes:
    data, rest = file.read(size), file.readline(MAX_LINE_BYTES + 1)
    if len(rest) > MAX_LINE_BYTES:
        raise TooLarge(f"A line is longer than {MAX_LINE_BYTES // 2**20} MiB, the limit.")
    return data + rest


def _up_to_closing_quote(file: IO[bytes]) -> bytes:
    rest = bytearray()
    while len(rest) < _QUOTED_BYTES and (line := _read_lines(file, 0)):
        rest += line
        if line.count(b'"') % 2:
            break
    return bytes(rest)


def _count(data: bytes, character: str) -> int:
    """Several times as fast as bytes.count, and other threads run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def check_utf8(data: bytes, first_line: int) -> None:
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise InputError(f"Line {line} of the file is not UTF-8. {_ADVICE}") from None
