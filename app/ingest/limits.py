"""The stated limits on what a file may hold."""

from whyrec.errors import TooLarge

MAX_FILE_BYTES = 16 * 2**30  # as it comes, and unpacked
MAX_DOCUMENT_BYTES = 2 * 2**30  # a workbook (unpacked) or a JSON array, which are read whole
MAX_PACKING = 250  # how many times its own size a packed file may grow...
FREELY_PACKED_BYTES = 2**28  # ...once it is past this
MAX_DECODED_BYTES = 2**30  # the copies of a row's cell for each item that the row lists
MAX_ROWS = 1_000_000_000
MAX_LINE_BYTES = 16 * 2**20
MAX_COLUMNS = 16_384
MAX_SHEET_CELLS = 100_000_000  # empty ones between them included
MAX_ID_LENGTH = 512  # characters
MAX_TITLE_LENGTH = 1_000  # characters; the rest is cut off
MAX_SESSION_LENGTH = 1_000_000  # rows


def check_unpacked(size: int, packed: int) -> None:
    """Refuse data of this many bytes, which came from a file of `packed` bytes."""
    if size > MAX_FILE_BYTES:
        limit = MAX_FILE_BYTES / 2**30
        raise TooLarge(f"The file holds over {limit:g} GiB, the limit. Split it, and add the parts with --append.")
    if size > max(FREELY_PACKED_BYTES, MAX_PACKING * packed):
        raise TooLarge(f"The file unpacks to over {MAX_PACKING} times its size, the limit. Save it as plain CSV.")
