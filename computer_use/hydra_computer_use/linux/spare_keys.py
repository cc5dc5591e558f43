"""A program that types its input on keys which the layout does not use, given xdotool's path.

An app looks a key up when it gets round to it. xdotool puts every character on the same spare key,
so a busy app would find a later one there. Here each has its own, and keeps it for a while.
"""

import ctypes
import subprocess
import sys
import time

_UNICODE = 0x1000000  # X would turn a capital small that had its older, Latin-1 keysym.
_CATCHING_UP = 0.5


class _Keymap:
    def __init__(self) -> None:
        self._x = ctypes.CDLL("libX11.so.6")
        self._x.XOpenDisplay.restype = ctypes.c_void_p
        self._x.XGetKeyboardMapping.restype = ctypes.POINTER(ctypes.c_ulong)
        self._display = ctypes.c_void_p(self._x.XOpenDisplay(None))
        if not self._display:
            sys.exit("The display cannot be opened.")

    def spare_codes(self) -> list[int]:
        first, last, width = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
        self._x.XDisplayKeycodes(self._display, ctypes.byref(first), ctypes.byref(last))
        codes = range(max(first.value, 10), last.value + 1)  # To xdotool, one digit is that digit.
        keysyms = self._x.XGetKeyboardMapping(
            self._display, codes[0], len(codes), ctypes.byref(width)
        )
        step = width.value
        return [code for n, code in enumerate(codes) if not any(keysyms[n * step : (n + 1) * step])]

    def assign(self, keysyms: dict[int, int]) -> None:
        for code, keysym in keysyms.items():
            levels = (ctypes.c_ulong * 2)(keysym, keysym)
            self._x.XChangeKeyboardMapping(self._display, code, 2, levels, 1)
        self._x.XSync(self._display, 0)


def main(xdotool: str, text: str) -> None:
    keymap = _Keymap()
    if not (spare := keymap.spare_codes()):
        sys.exit("The keyboard layout has no spare key.")
    for start in range(0, len(text), len(spare)):
        keysyms = {k: _UNICODE + ord(c) for k, c in zip(spare, text[start:], strict=False)}
        keymap.assign(keysyms)
        try:
            subprocess.run([xdotool, "key", *map(str, keysyms)], check=True)
            time.sleep(_CATCHING_UP)
        finally:
            keymap.assign(dict.fromkeys(keysyms, 0))


if __name__ == "__main__":
    main(sys.argv[1], sys.stdin.buffer.read().decode())
