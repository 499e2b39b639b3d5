"""An encoding for the MCP library's stdio reader, without which a large result holds the event loop."""

import codecs
from typing import Any

WHOLE_LINES = "utf_8_whole_lines"


class _Decoder(codecs.IncrementalDecoder):
    """UTF-8, a whole line at a time.

    The library's stdio reader copies and searches all that it has of a line whenever another 64 kB arrive. For 20 MB
    that is seconds of the event loop. The decoder is the one part of it that can be chosen, so it does the waiting.
    """

    def __init__(self, errors: str = "strict") -> None:
        super().__init__(errors)
        self._unfinished = bytearray()

    def decode(self, input: Any, final: bool = False) -> str:
        ended, line_end, rest = bytes(input).rpartition(b"\n")
        if not line_end:
            self._unfinished += rest
            return ""
        lines, self._unfinished = self._unfinished, bytearray(rest)
        lines += ended + line_end
        return lines.decode(errors=self.errors)


_UTF_8 = codecs.lookup("utf-8")
_CODEC = codecs.CodecInfo(_UTF_8.encode, _UTF_8.decode, incrementaldecoder=_Decoder, name=WHOLE_LINES)
codecs.register({WHOLE_LINES: _CODEC}.get)
