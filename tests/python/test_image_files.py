"""PNG and JPEG files against Pillow, and PNG files that are made here from the specification."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from support import assert_equal

import plait

ORIENTATION = 0x0112
# (first row, first column, row step, column step)
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]
COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
PALETTE = 3


@pytest.fixture
def load(tmp_path, capfd):
    """Loads a file's bytes. Nothing may be printed."""

    def load(data, **options):
        (tmp_path / "file").write_bytes(data)
        return plait.image.load(tmp_path / "file", **options)

    yield load
    assert capfd.readouterr() == ("", "")


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png_header(height, width, depth, colour_type, interlaced=False):
    fields = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", fields)


def png_of(samples, depth, colour_type, interlaced=False, chunks=b""):
    def packed(row):
        return np.packbits(row.reshape(-1, 1) >> np.arange(depth)[::-1] & 1).tobytes()

    passes = [samples[r::rs, c::cs] for r, c, rs, cs in ADAM7] if interlaced else [samples]
    rows = b"".join(b"\0" + packed(row) for part in passes if part.size for row in part)
    header = png_header(*samples.shape[:2], depth, colour_type, interlaced)
    return header + chunks + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def encoded(picture, format, **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def by_pillow(data, mode=None):
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    return np.atleast_3d(picture.convert(mode) if mode else picture)


def photo(rng, mode="RGB"):
    small = Image.fromarray(rng.integers(0, 256, (5, 7, 3), "uint8"))
    return small.resize((53, 37), Image.Resampling.BICUBIC).convert(mode)


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("channels", "depth"),
    [(1, 1), (1, 2), (1, 4), *((c, d) for c in COLOUR_TYPES for d in (8, 16))],
)
def test_png_samples_are_as_stored(load, rng, channels, depth, interlaced):
    samples = rng.integers(0, 1 << depth, (11, 13, channels))
    full = 65535 if depth == 16 else 255
    expected = (samples * (full // ((1 << depth) - 1))).astype(np.min_scalar_type(full))
    ignored = chunk(b"gAMA", struct.pack(">I", 100000)) + chunk(b"iCCP", b"broken\0\0profile")
    assert_equal(
        load(png_of(samples, depth, COLOUR_TYPES[channels], interlaced, ignored)), expected
    )
    if channels in (1, 3):
        clear = chunk(b"tRNS", samples[2, 3].astype(">u2").tobytes())
        alpha = np.where((samples == samples[2, 3]).all(-1), 0, full).astype(expected.dtype)
        data = png_of(samples, depth, COLOUR_TYPES[channels], interlaced, clear)
        assert_equal(load(data), np.dstack([expected, alpha]))


@pytest.mark.parametrize("depth", [1, 2, 4, 8])
def test_png_palettes(load, rng, depth):
    indices = rng.integers(0, 1 << depth, (11, 13))
    colours = chunk(b"PLTE", rng.bytes(3 << depth))
    for chunks, mode in (colours, "RGB"), (colours + chunk(b"tRNS", rng.bytes(depth)), "RGBA"):
        data = png_of(indices, depth, PALETTE, depth == 4, chunks)
        assert_equal(load(data), by_pillow(data, mode))


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"subsampling": 1}, {"restart_marker_rows": 1}]
)
def test_jpeg_matches_pillow(load, rng, mode, options):
    picture = photo(rng, mode)
    if mode == "CMYK":
        picture = Image.merge(mode, [*picture.split()[:3], photo(rng, "L")])
    data = encoded(picture, "JPEG", **options)
    assert_equal(load(data), by_pillow(data, "L" if mode == "L" else "RGB"))


def test_jpeg_as_cameras_write_it(load, rng):
    data = encoded(photo(rng), "JPEG")
    scan = data.index(b"\xff\xda")
    xmp = b"\xff\xe1" + struct.pack(">H", 40002) + bytes(40000)
    with_extras = data[:2] + xmp + data[2:scan] + b"\0\0\0" + data[scan:] + b"a film follows"
    without_scan_range = data[: scan + 12] + b"\0" + data[scan + 13 :]
    for changed in with_extras, without_scan_range:
        assert_equal(load(changed), by_pillow(data))


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("endian", "<>")
def test_every_orientation(load, rng, format, endian):
    picture, exif = photo(rng), Image.Exif()
    exif.endian = endian
    for exif[ORIENTATION] in range(10):
        data = encoded(picture, format, exif=exif)
        assert_equal(load(data), by_pillow(data))
        assert_equal(load(data, upright=False), by_pillow(encoded(picture, format)))
    assert load(encoded(picture, format, exif=b"Exif\0\0MM\0*nonsense")).shape == (37, 53, 3)


def test_saved_files_open_in_pillow(device, rng, tmp_path):
    for mode in "L", "LA", "RGB", "RGBA":
        x = np.atleast_3d(photo(rng, mode))
        plait.save(tmp_path / "x.png", plait.asarray(x))
        np.testing.assert_array_equal(by_pillow((tmp_path / "x.png").read_bytes()), x)
        assert_equal(plait.load(tmp_path / "x.png"), x)
    deep = rng.integers(0, 65536, (9, 7), "uint16")
    plait.save(tmp_path / "x.png", deep)
    np.testing.assert_array_equal(Image.open(tmp_path / "x.png"), deep)
    for mode, quality in ("L", 90), ("RGB", 90), ("RGB", 30):
        picture = photo(rng, mode)
        if quality == 90:
            plait.save(tmp_path / "x.jpg", plait.asarray(np.asarray(picture)))
        else:
            plait.image.save(tmp_path / "x.jpg", np.asarray(picture), quality=quality)
        expected = by_pillow(encoded(picture, "JPEG", quality=quality))
        np.testing.assert_array_equal(by_pillow((tmp_path / "x.jpg").read_bytes()), expected)
        assert_equal(plait.load(tmp_path / "x.jpg"), expected)


def test_channels_are_converted(load, rng):
    data = encoded(photo(rng, "LA"), "PNG")
    for channels, mode in enumerate(("L", "LA", "RGB", "RGBA"), 1):
        assert_equal(load(data, channels=channels), by_pillow(data, mode))


def test_false_sizes_and_limits(load, rng):
    jpeg = encoded(photo(rng), "JPEG")
    sizes = jpeg.index(b"\xff\xc0") + 5
    rest = chunk(b"IDAT", zlib.compress(bytes(99))) + chunk(b"IEND", b"")
    for side, error, text in (16385, plait.UnsupportedError, "limit"), (16384, OSError, "at the"):
        with pytest.raises(error, match=text):
            load(png_header(side, side, 16, 6) + rest)
        with pytest.raises(error, match=text):
            load(jpeg[:sizes] + struct.pack(">HH", side, side) + jpeg[sizes + 4 :])
    with pytest.raises(OSError, match="Not enough image data"):
        load(png_header(20, 20, 8, 0) + rest)
    with pytest.raises(OSError, match="premature end"):
        load(jpeg[:-100] + jpeg[-2:])


def test_endless_scans_are_refused(load, rng):
    data = encoded(photo(rng, "L"), "JPEG", progressive=True)
    start = data.index(b"\xff\xda")
    first_scan = bytearray(data[start : data.index(b"\xff\xc4", start)])
    # With no bits left for later scans, libjpeg takes the same one any number of times.
    first_scan[9] = 0
    assert load(data[:start] + first_scan * 256 + data[-2:]).shape == (37, 53, 1)
    with pytest.raises(plait.UnsupportedError, match="256 scans"):
        load(data[:start] + first_scan * 257 + data[-2:])
