"""Detects lost H.264 packets, which FFmpeg would conceal without reporting an error."""

import re

_NAL_UNIT = re.compile(rb"\0\0\x01([\x01\x21\x41\x61\x25\x45\x65\x27\x47\x67])")
_IDR_SLICE, _SPS = 5, 7
_NON_HIGH_PROFILES = (66, 77, 88)


class FrameGapDetector:
    """Tracks frame_num, which increases by one after each reference picture (H.264, 7.4.3)."""

    def __init__(self) -> None:
        self._frame_num_bits = 0
        """Bit width of frame_num; 0 if unknown."""
        self._last_frame_num: int | None = None

    def has_gap(self, packet: bytes) -> bool:
        """Return whether a reference picture is missing before the Annex B `packet`."""
        for match in _NAL_UNIT.finditer(packet):
            nal_type, bits = match[1][0] & 31, _BitReader(packet[match.end() : match.end() + 32])
            if nal_type == _SPS:
                self._frame_num_bits = _parse_frame_num_bits(bits)
            elif self._frame_num_bits:
                for _ in ("first_mb_in_slice", "slice_type", "pic_parameter_set_id"):
                    bits.read_golomb()
                frame_num, previous = bits.read_bits(self._frame_num_bits), self._last_frame_num
                self._last_frame_num = frame_num if match[1][0] >> 5 else previous
                if nal_type == _IDR_SLICE or previous is None:
                    return False
                return (frame_num - previous) % (1 << self._frame_num_bits) > 1
        return False


class _BitReader:
    """Reads the start of a NAL unit; bits past the end of `data` are zero."""

    def __init__(self, data: bytes) -> None:
        self._bits = "".join(f"{byte:08b}" for byte in data.replace(b"\0\0\x03", b"\0\0"))

    def read_bits(self, count: int) -> int:
        head, self._bits = self._bits[:count], self._bits[count:]
        return int(head or "0", 2)

    def read_golomb(self) -> int:
        return self.read_bits(2 * max(self._bits.find("1"), 0) + 1) - 1


def _parse_frame_num_bits(bits: _BitReader) -> int:
    profile = bits.read_bits(24) >> 16
    bits.read_golomb()
    if profile not in _NON_HIGH_PROFILES:
        is_chroma_444 = bits.read_golomb() == 3
        if is_chroma_444 and bits.read_bits(1):
            return 0
        for _ in ("bit_depth_luma", "bit_depth_chroma"):
            bits.read_golomb()
        # Scaling matrices are rare and are not parsed.
        if bits.read_bits(2) & 1:
            return 0
    return min(bits.read_golomb() + 4, 16)
