"""Whatever structures h5py writes, Forerun reads the numbers that h5py reads."""

import contextlib
import ctypes
import io
import json
import random

import h5py
import numpy as np
import pytest
from hdf5_files import DENSE, KERNEL, STORAGES, VERSIONS, content_of, fill, seeds, stored
from keras_files import layer, noise, sequential

import forerun

IDENTITY = np.eye(len(KERNEL), dtype=np.float32)


def check(content):
    with h5py.File(io.BytesIO(content)) as file:
        expected = file["out/w"][()].astype(np.float32)
    assert expected.std() > 0.01
    np.testing.assert_array_equal(forerun.load(content)(IDENTITY), expected)


@pytest.mark.parametrize("storage", STORAGES)
def test_storage(storage):
    for version in VERSIONS:
        check(content_of(version, write=STORAGES[storage]))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("track_order", [False, True])
@pytest.mark.parametrize("members", [5, 60])
def test_crowded_groups(version, track_order, members):
    check(content_of(version, {"track_order": track_order}, members=members))


def test_heaps_and_trees_of_several_levels():
    check(content_of("latest", members=3000))


@pytest.mark.parametrize("version", ["earliest", "latest"])
@pytest.mark.parametrize("size", [512, 8192])
def test_a_user_block(version, size):
    check(content_of(version, {"userblock_size": size}, write=STORAGES["fixed"]))
    # The block may also have been put in front of a finished file.
    joined = b"{" * size + content_of(version)
    np.testing.assert_array_equal(forerun.load(joined)(IDENTITY), KERNEL)


def test_an_attribute_too_large_for_its_heap():
    with h5py.File(memory := io.BytesIO(), "w", libver="latest") as file:
        fill(file)
        file.attrs["model_config"] = np.bytes_(json.dumps(sequential(DENSE)) + " " * 100_000)
    check(memory.getvalue())


@pytest.mark.parametrize("sizes", [(4, 4), (4, 8), (8, 4)])
@pytest.mark.parametrize("version", [h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_V110])
def test_addresses_of_other_sizes(tmp_path, sizes, version):
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_sizes(*sizes)
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(version, h5py.h5f.LIBVER_V110)
    path = tmp_path / "model.h5"
    with h5py.File(h5py.h5f.create(bytes(path), fcpl=creation, fapl=access)) as file:
        fill(file, STORAGES["fixed"], members=20)
    np.testing.assert_array_equal(forerun.load(path)(IDENTITY), KERNEL)


@pytest.mark.parametrize("members", [0, 20])
def test_messages_that_objects_share(tmp_path, members):
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    library, handle = ctypes.CDLL(h5py.h5p.__file__), ctypes.c_int64(creation.id)
    library.H5Pset_shared_mesg_nindexes(handle, 1)
    library.H5Pset_shared_mesg_index(handle, 0, 0x182A, 1)  # All kinds, of any size.
    with h5py.File(h5py.h5f.create(bytes(tmp_path / "model.h5"), fcpl=creation)) as file:
        STORAGES["fixed"](file, KERNEL)
        fill(file, STORAGES["fixed"], members)
    check((tmp_path / "model.h5").read_bytes())


def test_the_samples_hold_every_structure():
    everything = b"".join(seeds())
    signatures = "TREE SNOD HEAP GCOL OHDR OCHK FRHP FHIB FHDB BTIN BTLF FADB EAIB EASB EADB"
    assert [name for name in signatures.split() if name.encode() not in everything] == []


@pytest.mark.parametrize("version", ["earliest", "latest"])
@pytest.mark.parametrize("largest", [None, (9, 9, None, 9), (None,) * 4])
def test_chunks_of_four_axes(version, largest):
    array, seen = noise(3, 5, 7, 4), []

    def own(x, weights):
        seen.append(weights["0"])
        return x

    model = sequential(layer("Own", "out", batch_input_shape=[None, 1]))
    write = stored(chunks=(2, 3, 2, 3), maxshape=largest)
    forerun.load(
        content_of(version, write=write, model=model, array=array), extensions={"Own": own}
    )
    np.testing.assert_array_equal(seen[0], array)


def test_a_filter_plug_in_is_named():
    content = content_of(write=STORAGES["lzf"]).replace(b"\0\x7d\x08\0", b"\1\x7d\x08\0")
    with pytest.raises(forerun.Error, match="plug-in 32001"):
        forerun.load(content)


@pytest.mark.skipif("sanitize" in forerun.__file__, reason="that build is the fuzzer's too")
def test_checksums_find_a_flipped_bit():
    content = content_of("latest", write=STORAGES["growing columns"], members=20)
    with h5py.File(io.BytesIO(content)) as file:
        chunk = file["out/w"].id.get_chunk_info(0).byte_offset
    signatures = [
        b"\x89HDF",
        b"OHDR",
        b"FRHP",
        b"FHDB",
        b"BTHD",
        b"BTLF",
        b"EAHD",
        b"EAIB",
        b"EADB",
    ]
    for start in [chunk, *map(content.index, signatures)]:
        damaged = bytearray(content)
        damaged[start + 13] ^= 4
        with pytest.raises(forerun.Error, match="damaged"):
            forerun.load(bytes(damaged))


def test_a_changed_byte_never_crashes():
    rng, loaded, tried = random.Random(0), 0, 0
    for content in seeds():
        places = [place for place, byte in enumerate(content[:12_000]) if byte]
        for _ in range(60):
            damaged = bytearray(content)
            damaged[rng.choice(places) - rng.randrange(2)] = rng.choice(
                [0, 1, 255, rng.randrange(256)]
            )
            tried += 1
            with contextlib.suppress(forerun.Error):
                forerun.load(bytes(damaged), memory_limit=1 << 24)
                loaded += 1
    assert 0 < loaded < tried
