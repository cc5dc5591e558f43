"""The error that a user is shown, and the test for a full disk."""

import errno
import sqlite3

_SQLITE_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)


class TurnError(Exception):
    """Ends the turn. The text is Markdown for its sender, and says what to do next."""


def is_disk_full(error: BaseException | None) -> bool:
    """True if a full disk caused this error, directly or through another one."""
    while error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        if getattr(error, "sqlite_errorcode", None) in _SQLITE_CODES:
            return True
        error = error.__cause__ or error.__context__
    return False
