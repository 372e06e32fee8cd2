"""When a file last changed, by a clock that no editor sets back."""

import ctypes
import os
import sys

_FILE_BASIC_INFO = 0  # four times, of creation, access, writing and change, and then the attributes
_TICK_NS, _TICKS_TO_1970 = 100, 116_444_736 * 10**9  # Windows counts from 1601


def change_time_ns(path: str, status: os.stat_result) -> int | None:
    """None where the file system keeps no such time, as FAT under Windows."""
    if sys.platform != "win32":
        return status.st_ctime_ns
    import msvcrt  # there `st_ctime` is the time of creation

    fields = (ctypes.c_int64 * 5)()
    with open(path, "rb") as file:
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
        ctypes.windll.kernel32.GetFileInformationByHandleEx(handle, _FILE_BASIC_INFO, fields, ctypes.sizeof(fields))
    ticks = fields[3]  # stays 0 if the call fails
    return (ticks - _TICKS_TO_1970) * _TICK_NS if ticks > 0 else None
