"""Tell how a file's bytes encode its text, so that it can be written back the same way."""

import codecs
import re

import msgspec

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SNIFF_BYTES = 8192
_BINARY_SIGNATURES = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"PK\x03\x04", b"\x1f\x8b")
_CONTROL_BYTES = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])
_DECLARATION = rb"""(?:#[^\n]*coding[:=]|<\?xml[^>]*encoding=|<meta[^>]*charset=)[ "']*([-\w.]+)"""
_LEGACY_CODECS = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("iso8859_2", "koi8_r", "cp866", "cp932", "euc_jp", "gb18030", "big5", "cp949"),
]


class Encoding(msgspec.Struct, frozen=True):
    codec: str = "utf-8"
    bom: bytes = b""

    @property
    def errors(self) -> str:
        """The error handler that carries undecodable bytes through a round trip."""
        return "surrogatepass" if self.codec.startswith(("utf-16", "utf-32")) else "surrogateescape"

    def decode(self, data: bytes) -> str:
        return data[len(self.bom) :].decode(self.codec, self.errors)

    def decode_for_reading(self, data: bytes) -> str:
        """What cannot be decoded is replaced, so the text must not be written back."""
        return data[len(self.bom) :].decode(self.codec, "replace")

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.codec, self.errors)


def detect(data: bytes) -> Encoding | None:
    """The encoding of a file, from all of it or its start. None means binary."""
    for bom, codec in _BOMS:
        if data.startswith(bom):
            return Encoding(codec, bom)
    start = data[:_SNIFF_BYTES]
    if b"\0" in start:
        return _unmarked_utf16(start)
    controls = len(start) - len(start.translate(None, _CONTROL_BYTES))
    if start.startswith(_BINARY_SIGNATURES) or controls > 2 + len(start) // 20:
        return None
    if data.isascii():
        return Encoding(_declared_codec(data) or "utf-8")
    if _is_mostly_utf8(data):
        return Encoding()
    return Encoding(_declared_codec(data) or _guess_codec(data))


def _unmarked_utf16(start: bytes) -> Encoding | None:
    for codec, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if high_bytes.count(0) > len(high_bytes) * 0.6:
            text = start.decode(codec, "ignore")
            if not re.search(r"[\x00-\x08\x0e-\x1a]", text):
                return Encoding(codec)
    return None


def _is_mostly_utf8(data: bytes) -> bool:
    """True for UTF-8, also when a few stray bytes were pasted into it."""
    valid = data.decode("utf-8", "ignore")
    stray_bytes = len(data) - len(valid.encode())
    wide_characters = len(valid) - len(valid.encode("ascii", "ignore"))
    return stray_bytes <= wide_characters


def _declared_codec(data: bytes) -> str | None:
    match = re.search(_DECLARATION, data[:1024], re.IGNORECASE)
    if match is None:
        return None
    try:
        codec = codecs.lookup(match[1].decode()).name
        "a".encode(codec)  # refuses codecs that are not for text, such as hex and zlib
    except (LookupError, UnicodeError):
        return None
    return codec if not codec.startswith("utf") and _round_trips(data, codec) else None


def _guess_codec(data: bytes) -> str:
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())[:65536]
    candidates = ["cp1252"]
    if not _looks_western(sample):
        from charset_normalizer import from_bytes

        guesses = from_bytes(sample, cp_isolation=_LEGACY_CODECS)
        candidates = [guess.encoding for guess in guesses] + candidates
    return next((codec for codec in candidates if _round_trips(data, codec)), "latin-1")


def _looks_western(sample: bytes) -> bool:
    """Detectors misjudge short Western text, whose accents are lone letters inside words."""
    text = sample.decode("cp1252", "replace")
    high = len(re.findall(r"[^\x00-\x7f]", text))
    in_runs = sum(len(run) for run in re.findall(r"[^\x00-\x7f]{2,}", text))
    symbol_in_word = re.search(r"[A-Za-z][\xa1-\xb3\xb9-\xbf\ufffd][a-z]", text)
    return in_runs <= max(2, high * 0.5) and symbol_in_word is None


def _round_trips(data: bytes, codec: str) -> bool:
    try:
        # Not final: the start of a large file may end in the middle of a character.
        decoder = codecs.getincrementaldecoder(codec)()
        text, (unfinished, _) = decoder.decode(data), decoder.getstate()
        return isinstance(text, str) and text.encode(codec) + unfinished == data
    except (UnicodeError, LookupError):
        return False
