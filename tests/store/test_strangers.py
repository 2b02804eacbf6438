"""A store from someone else reads nothing outside itself, and fails with vidpipe's own errors."""

import contextlib
import json
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidpipe
from tests.stores import ingest_folder, snapshot
from tests.videos import HERE


@pytest.fixture
def store(source, tmp_path):
    vidpipe.compute_flow(ingest_folder(source), **HERE)
    return tmp_path / "store"


def rewrite(path, column, value):
    table = pq.read_table(path)
    values = pa.array([value] * len(table), table[column].type)
    pq.write_table(table.set_column(table.column_names.index(column), column, values), path)


@pytest.mark.parametrize("name", ["../../secret.tar", "/etc/passwd", "pipe:touch x", "{a,b}.tar"])
def test_a_catalog_names_only_its_own_tars(store, name):
    rewrite(next(store.glob("rgb/catalog*")), "tar", name)
    for use in (lambda x: x.read("a/0"), lambda x: x.shard_urls(None)):
        with pytest.raises(vidpipe.DamagedError, match="no proper tar"):
            use(vidpipe.open(store))


@pytest.mark.parametrize("pattern", ["rgb/*.tar", "rgb", "manifest.parquet", "flow/stream.json"])
def test_a_link_out_of_the_store_is_refused(store, tmp_path, pattern):
    inside = next(store.glob(pattern))
    inside.symlink_to(shutil.move(inside, tmp_path / "outside"))
    with pytest.raises(vidpipe.StoreError, match="leads out of the store"):
        vidpipe.open(store)


def test_nothing_is_written_or_removed_through_a_link(store, tmp_path):
    outside = shutil.copytree(
        store / "rgb", tmp_path / "outside", ignore=lambda *_: ["stream.json"]
    )
    (store / "aff").symlink_to(outside)
    before = snapshot(outside)
    for use in (lambda: vidpipe.render_aff(store, **HERE), lambda: vidpipe.remove(store, "aff")):
        with pytest.raises(vidpipe.StoreError, match="leads out"):
            use()
    assert snapshot(outside) == before


def test_a_pipe_is_not_waited_for(store):
    (tar := next(store.glob("rgb/*.tar"))).unlink()
    os.mkfifo(tar)
    with pytest.raises(vidpipe.StoreError, match="not an ordinary file"):
        vidpipe.open(store)


@pytest.mark.parametrize(
    "change",
    [{"parent": "../x"}, {"commit": {"revision": "../x"}}, {"recipe": 5}, {"recipe": {}}],
)
def test_a_record_holds_no_paths(store, change):
    record = json.loads((store / "flow/stream.json").read_text())
    change["commit"] = record["commit"] | change.get("commit", {})
    (store / "flow/stream.json").write_text(json.dumps(record | change))
    with pytest.raises(vidpipe.DamagedError, match=r"stream\.json"):
        vidpipe.open(store)


def test_any_number_in_a_catalog_gives_frames_or_an_error(store):
    columns = ["offset", "size", "table_offset", "table_size", "num_frames", "width", "height"]
    numbers = st.sampled_from([None, -1, 0, 1, 24, 48, 5000, 2**31 - 1])
    changes = st.tuples(st.sampled_from(columns), numbers)
    codecs = st.tuples(st.just("codec"), st.sampled_from(["gif", "file", "flow", "skeleton", None]))

    @given(st.sampled_from(["rgb", "flow"]), changes | codecs)
    def check(stream, change):
        sound = (catalog := next(store.glob(f"{stream}/catalog*"))).read_bytes()
        try:
            rewrite(catalog, *change)
            with contextlib.suppress(vidpipe.VidpipeError):
                assert len(vidpipe.open(store).read("a/0", stream, [0])) == 1
            report = vidpipe.verify(store, **HERE)
            assert not report["ok"] or pq.read_table(catalog) == pq.read_table(pa.py_buffer(sound))
        finally:
            catalog.write_bytes(sound)

    check()
