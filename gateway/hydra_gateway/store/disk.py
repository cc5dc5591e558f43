"""Telling a full disk, which passes, from a fault that trying again would not cure."""

import errno
import sqlite3

_SQLITE_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)


def is_disk_full(error: BaseException | None) -> bool:
    """Also if that is what led to this error."""
    while error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        if getattr(error, "sqlite_errorcode", None) in _SQLITE_CODES:
            return True
        error = error.__cause__ or error.__context__
    return False
