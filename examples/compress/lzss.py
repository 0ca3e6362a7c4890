"""An LZSS compressor: repeated text becomes a distance and a length."""

OFFSET_BITS = 8
LENGTH_BITS = 7
MIN_MATCH = 6
LAZY = False


def longest_match(data, at):
    start = max(0, at - (1 << OFFSET_BITS))
    most = min(MIN_MATCH + (1 << LENGTH_BITS) - 1, len(data) - at)
    best = (0, 0)
    for length in range(MIN_MATCH, most + 1):
        found = data.rfind(data[at : at + length], start, at + length - 1)
        if found < 0:
            break
        best = (length, at - found)
    return best


def compress(data):
    bits, at = ["1"], 0
    while at < len(data):
        length, distance = longest_match(data, at)
        if length and LAZY and longest_match(data, at + 1)[0] > length + 1:
            length = 0
        if length:
            bits.append(f"1{distance - 1:0{OFFSET_BITS}b}{length - MIN_MATCH:0{LENGTH_BITS}b}")
        else:
            bits.append(f"0{data[at]:08b}")
        at += length or 1
    packed = int("".join(bits), 2)
    return packed.to_bytes((packed.bit_length() + 7) // 8, "big")


def decompress(packed):
    bits, at, data = f"{int.from_bytes(packed, 'big'):b}", 1, bytearray()
    while at < len(bits):
        if bits[at] == "0":
            data.append(int(bits[at + 1 : at + 9], 2))
            at += 9
            continue
        middle, end = at + 1 + OFFSET_BITS, at + 1 + OFFSET_BITS + LENGTH_BITS
        distance = int(bits[at + 1 : middle], 2) + 1
        for _ in range(int(bits[middle:end], 2) + MIN_MATCH):
            data.append(data[-distance])
        at = end
    return bytes(data)
