import bz2
import gzip
import io
import lzma
import os
import pickle
import struct
import tarfile
import tracemalloc
import zipfile

import numpy
import pytest

from at_allennlp.errors import InputError
from at_allennlp.formats.vectors import read_vectors

GLOVE = "route 66 1 -2.5\nété 0.5 2.5e-1\n3 4 5\n"
VECTORS = [("route 66", [1, -2.5]), ("été", [0.5, 0.25]), ("3", [4, 5])]


def listed(path, **options):
    pairs = list(read_vectors(path, **options))
    assert all(vector.dtype == numpy.float32 for _, vector in pairs)
    return [(key, vector.tolist()) for key, vector in pairs]


def zipped(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("README.txt", "About")
        for number, content in enumerate(contents):
            archive.writestr(f"v{number}.txt", content)
    return buffer.getvalue()


def tarred(content, name="v.txt"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        "3 2\n" + GLOVE.replace("\n", " \n"),
        "\ufeff3 2\r\n" + GLOVE.replace("\n", "\r\n"),
        "\n" + GLOVE.replace("\n", "\n\n"),
        GLOVE.rstrip(),
        GLOVE.replace("été ", "été\t").replace("4 5", " 4  5"),
    ],
)
def test_text_files(write, content):
    assert listed(write("v.vec", content)) == VECTORS


@pytest.mark.parametrize(
    "suffix, pack",
    [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)]
    + [("zip", zipped), ("tar.bz2", tarred)],
)
def test_compressed_files(write, suffix, pack):
    packed = pack(GLOVE.encode())
    assert listed(write(f"v.{suffix}", packed)) == VECTORS
    for damaged in (packed[: len(packed) // 2], GLOVE):
        with pytest.raises(InputError, match="damaged"):
            listed(write(f"v.{suffix}", damaged))


@pytest.mark.parametrize("key", [" ", "\x85", "\u2028", ". . .", "web 2.0", "nan", "#", "1.5"])
def test_odd_keys(write, key):
    assert listed(write("v.txt", f"{key} 1 2\n{GLOVE}")) == [(key, [1, 2]), *VECTORS]


def test_vectors_of_size_one(write):
    assert listed(write("v.txt", "3 4\na 5\n")) == [("3", [4]), ("a", [5])]
    assert listed(write("v.txt", "1 1\na 5\n")) == [("a", [5])]


def test_a_file_shorter_than_its_header_says_warns(write, caplog):
    assert listed(write("v.vec", "9 2\n" + GLOVE)) == VECTORS
    assert "announces 9 vectors, but the file has 3" in caplog.text


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("v.txt", GLOVE + "a 1\n", "line 4: 'a 1' ends in 1 numbers"),
        ("v.txt", "a 1\n" + GLOVE, "line 1: "),
        ("v.txt", GLOVE + "a 0.1 0.2 0.3\n", "line 4: .* ends in 3 numbers"),
        ("v.txt", "1 3\na 1 2\n", "line 2: "),
        ("v.txt", "a 0,5 1,5\n", "line 1: .*decimal points"),
        ("v.txt", GLOVE + "a nan 1\n", "line 4: .*not finite"),
        ("v.txt", GLOVE.encode("cp1252"), "line 2: .*encoding"),
        ("v.txt", "", "no vectors"),
        ("v.bin", b"1 2\na \x80", "binary"),
        ("v.zip", zipped(GLOVE, GLOVE), "holds 2 files"),
        ("v.pkl", pickle.dumps({"a": 1}), "not a Polyglot file"),
        ("v.pkl", pickle.dumps((["a"], numpy.ones((2, 2)))), "1 words and 2 vectors"),
        ("v.pkl", pickle.dumps((["a"], numpy.array([[None]]))), "the type 'O"),
    ],
    ids=lambda value: value[:16] if isinstance(value, str) else "bytes",
)
def test_refusals(write, name, content, cause):
    with pytest.raises(InputError, match=cause):
        listed(write(name, content))


def test_text_is_streamed(write):
    path = write("v.gz", gzip.compress((("a" * 400 + " 0.25" * 20 + "\n") * 12_000).encode()))
    tracemalloc.start()
    count = sum(1 for _ in read_vectors(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 12_000 and peak < 2_000_000  # The text is 6 MB.


def python2_pickle(protocol):
    """The opcodes that Python 2 writes for (words, matrix), with 8-bit strings as in Polyglot's."""
    data = struct.pack("<4f", 1, -2.5, 0.5, 0.25)
    if protocol == 0:
        return (
            b"((V<UNK>\nV\xe9t\xe9\ntcnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\nt"
            b"S'b'\ntR(I1\n(I2\nI2\ntcnumpy\ndtype\n(S'f4'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntb"
            b"I00\nS" + repr(data)[1:].encode() + b"\ntbt."
        )
    return (
        b"\x80\x02X\x05\0\0\0<UNK>U\x05\xc3\xa9t\xc3\xa9\x86cnumpy.core.multiarray\n_reconstruct\n"
        b"cnumpy\nndarray\nK\0\x85U\x01b\x87R(K\x01K\x02K\x02\x86cnumpy\ndtype\nU\x02f4K\0K\x01"
        b"\x87R(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tb\x89U\x10" + data + b"tb\x86."
    )


@pytest.mark.parametrize("protocol", [0, 2])
def test_polyglot_from_python_2(write, protocol):
    content = python2_pickle(protocol)
    expected = [("<UNK>", [1, -2.5]), ("été", [0.5, 0.25])]
    assert pickle.loads(content, encoding="latin1")[1].tolist() == [row for _, row in expected]
    assert listed(write("polyglot-fr.pkl", content)) == expected
    assert listed(write("embeddings.tar.bz2", tarred(content, "words.pkl"))) == expected


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("dtype, order", [("<f4", "C"), (">f8", "F")])
def test_polyglot_saved_again(write, protocol, dtype, order):
    matrix = numpy.array([row for _, row in VECTORS], dtype=dtype, order=order)
    content = pickle.dumps(([key for key, _ in VECTORS], matrix), protocol)
    assert listed(write("v.pkl", content)) == VECTORS


def test_a_pickle_runs_no_code(write, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(InputError, match="mkdir, which was refused"):
        listed(write("v.pkl", pickle.dumps((["a"], MakesFolder()))))
    assert not (tmp_path / "made").exists()


def test_polyglot_with_counts(write):
    keys, matrix = [key for key, _ in VECTORS], numpy.array([row for _, row in VECTORS], "f4")
    assert listed(write("v.pkl", pickle.dumps(((keys, [9] * len(keys)), matrix), 2))) == VECTORS
