"""Files go both ways between Plait and NumPy or the safetensors package."""

import io
import zipfile

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from support import EVERY_DTYPE, assert_equal

import plait

NAMES = ["", "a/b.c", 'quote" \\\n\x7f', "λ😀", "x.npy"]


def some_arrays(cases, dtypes=EVERY_DTYPE):
    pairs = {name: cases.array(cases.dtype(dtypes)) for name in NAMES}
    return {k: x for k, (x, _) in pairs.items()}, {k: a for k, (_, a) in pairs.items()}


def assert_all_equal(got, expected):
    assert got.keys() == expected.keys()
    for name in expected:
        assert_equal(got[name], expected[name])


@pytest.mark.parametrize("dtype", EVERY_DTYPE)
def test_npy(cases, tmp_path, dtype):
    if dtype in ("float64", "complex128") and "f64" not in cases.device.info.features:
        pytest.skip("the device lacks f64")
    path = tmp_path / "ä.npy"
    for version in (1, 2, 3):
        x, a = cases.array(dtype)
        plait.save(path, x)
        theirs = io.BytesIO()
        np.save(theirs, a)
        assert path.read_bytes() == theirs.getvalue()

        stored = a.astype(a.dtype.newbyteorder(cases.choice("<>")), order=cases.choice("CF"))
        with path.open("wb") as file:
            np.lib.format.write_array(file, stored, (version, 0))
        assert_equal(plait.load(path), a)


@pytest.mark.parametrize("is_deflated", [False, True])
def test_npz(cases, tmp_path, is_deflated):
    ours, theirs = some_arrays(cases)
    path = tmp_path / "file.npz"
    plait.save(path, ours, format="npz-deflated" if is_deflated else None)
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
        assert archive.namelist() == [name + ".npy" for name in NAMES]
        for entry in archive.infolist():
            assert entry.compress_type == (zipfile.ZIP_DEFLATED if is_deflated else 0)
    with np.load(path) as loaded:
        assert_all_equal(ours, dict(loaded))
    (np.savez_compressed if is_deflated else np.savez)(path, **theirs)
    assert_all_equal(plait.load(path), theirs)


@pytest.mark.parametrize("metadata", [None, {"clé": "a\tb"}])
def test_safetensors(cases, tmp_path, metadata):
    ours, theirs = some_arrays(cases, [name for name in EVERY_DTYPE if name != "complex128"])
    path = tmp_path / "file.safetensors"
    plait.save(path, ours, metadata=metadata)
    assert path.read_bytes() == safetensors.numpy.save(theirs, metadata)
    loaded, notes = plait.load(path, return_metadata=True)
    assert_all_equal(loaded, theirs)
    assert notes == (metadata or {})


def test_bfloat16_needs_safetensors(tmp_path):
    x = plait.asarray([1.0, -2.5], dtype=plait.bfloat16)
    plait.save(tmp_path / "file.safetensors", {"x": x})
    [(_, stored)] = safetensors.deserialize((tmp_path / "file.safetensors").read_bytes())
    assert (stored["dtype"], bytes(stored["data"])) == ("BF16", b"\x80\x3f\x20\xc0")
    assert plait.all(plait.load(tmp_path / "file.safetensors")["x"] == x)
    with pytest.raises(TypeError, match="no bf16"):
        plait.save(tmp_path / "file.npy", x)
    assert [path.name for path in tmp_path.iterdir()] == ["file.safetensors"]


@pytest.mark.parametrize(
    ("dtype", "kind"),
    [
        ("O", "object"),
        ("U3", "string"),
        ("S3", "string"),
        ("f4,i2", "structured"),
        ("M8[s]", "date"),
    ],
)
def test_other_arrays_are_refused_by_name(tmp_path, dtype, kind):
    np.savez(tmp_path / "file.npz", fine=np.ones(2), odd=np.zeros(2, dtype))
    with pytest.raises(TypeError, match=f'file.npz: tensor "odd": .* {kind}'):
        plait.load(tmp_path / "file.npz")


def test_zip_archives_of_other_makers(tmp_path):
    array, path = io.BytesIO(), tmp_path / "file.zip"
    np.save(array, np.arange(3))
    with zipfile.ZipFile(path, "w") as archive:
        archive.mkdir("folder")
        archive.writestr("folder/x.npy", array.getvalue())
    assert_all_equal(plait.load(path), {"folder/x": np.arange(3)})
    for name, cause in [("notes", "not an npy array"), ("folder/x", "comes twice")]:
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(name, "some other text")
        with pytest.raises(OSError, match=cause):
            plait.load(path)


@pytest.mark.parametrize("save", [plait.save, lambda path, arrays: np.savez(path, **arrays)])
def test_an_array_may_look_like_the_end_of_a_zip_archive(tmp_path, save):
    arrays = {"x": np.full(20000, int.from_bytes(b"PK\5\6", "little"), "int32")}
    save(tmp_path / "file.npz", arrays)
    assert_all_equal(plait.load(tmp_path / "file.npz"), arrays)


@pytest.mark.parametrize(
    ("comment", "after"), [(b"x" * 65535, b""), (b"PK\5\6" * 9, b""), (b"", b"padding")], ids=len
)
def test_what_follows_a_zip_archive_is_passed_over(tmp_path, comment, after):
    path = tmp_path / "file.npz"
    np.savez(path, x=np.arange(3))
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = comment
    path.write_bytes(path.read_bytes() + after)
    assert_all_equal(plait.load(path), {"x": np.arange(3)})


def test_odd_characters_in_the_names_of_npz(tmp_path):
    path, arrays = tmp_path / "file.npz", {"a\1b": np.arange(3)}
    np.savez(path, **arrays)
    with pytest.raises(NotImplementedError, match="control character 0x01"):
        plait.load(path)
    with pytest.raises(NotImplementedError, match="control character 0x01"):
        plait.save(path, arrays)
    path.write_bytes(path.read_bytes().replace(b"a\1b", "aéb".encode("cp437")))
    with np.load(path) as expected:
        assert_all_equal(plait.load(path), dict(expected))


def test_more_entries_than_plain_zip_can_count(tmp_path):
    x = plait.asarray([7])
    plait.save(tmp_path / "file.npz", dict.fromkeys(map(str, range(1 << 16)), x))
    with np.load(tmp_path / "file.npz") as loaded:
        assert len(loaded) == 1 << 16
        assert_equal(x, loaded["65535"])
    assert len(plait.load(tmp_path / "file.npz")) == 1 << 16
