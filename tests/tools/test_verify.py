import json
import shutil
import tarfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vidpipe
from tests.stores import flip_bit, ingest_folder, ingest_into, snapshot, write_text, write_times
from tests.videos import HERE, barcodes, write_video
from vidpipe.build.flow_methods import DisRecipe


@pytest.fixture
def store(source, tmp_path):
    vidpipe.render_aff(ingest_folder(source), **HERE)
    return tmp_path / "store"


def members(tar):
    with tarfile.open(tar) as opened:
        return opened.getmembers()


def flip_in_a_clip(tar):
    flip_bit(tar, members(tar)[3].offset_data + 200)


def flip_in_padding(tar):
    flip_bit(tar, tar.stat().st_size - 5)


def cut_between_samples(tar):
    tar.write_bytes(tar.read_bytes()[: members(tar)[3].offset])


DAMAGE = {
    "a clip": (flip_in_a_clip, "checksum", 1),
    "padding": (flip_in_padding, "checksum", 0),
    "a cut": (cut_between_samples, "cut off", 2),
    "no tar": (Path.unlink, "missing", 3),
    "no index": (lambda tar: tar.with_name("000000.parquet").unlink(), "missing", 0),
    "another index": (
        lambda tar: shutil.copy(*(tar.with_name(f"00000{n}.parquet") for n in (1, 0))),
        "another shard",
        0,
    ),
    "a bad index": (lambda tar: flip_bit(tar.with_name("000000.parquet"), 40), "", 0),
    "no catalog": (lambda tar: next(tar.parent.glob("catalog*")).unlink(), "missing", 0),
}


def test_a_sound_store_passes_untouched(store):
    before = write_times(store)
    report = vidpipe.verify(store, decode=True, repair=True, **HERE)
    assert report["ok"] and not report["findings"] and write_times(store) == before


@pytest.mark.parametrize("stream", ["rgb", "flow", "aff"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_found_and_repaired(cli, store, stream, damage, monkeypatch):
    before, (harm, message, lost) = snapshot(store), DAMAGE[damage]
    harm(next(store.glob(f"{stream}/000000-*.tar")))
    result = cli("verify", store, "--json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert result.exit_code == 1 and finding["path"].startswith(stream)
    assert message in finding["message"] and len(finding["clips"]) == lost
    made, make = [], DisRecipe.make
    monkeypatch.setattr(DisRecipe, "make", lambda *x: made.append(x[1]) or make(*x))
    result = cli("verify", store, "--repair", "--workers", 0)
    assert result.exit_code == 0 and "repaired" in result.stdout and snapshot(store) == before
    assert made == (finding["clips"] if stream == "flow" else [])


def test_any_flipped_bit_of_a_tar_is_found(store):
    @settings(max_examples=25)
    @given(st.sampled_from(sorted(store.rglob("*.tar"))), st.floats(0, 0.999))
    def check(tar, share):
        flip_bit(tar, offset := int(share * tar.stat().st_size))
        report = vidpipe.verify(store, **HERE)
        flip_bit(tar, offset)
        assert [store / each["path"] for each in report["findings"]] == [tar]

    check()


def test_without_the_source_the_other_clips_stay_readable(store, source, tmp_path_factory):
    before, moved = snapshot(store), shutil.move(source, tmp_path_factory.mktemp("away"))
    flip_in_a_clip(next(store.glob("rgb/000000-*.tar")))
    report = vidpipe.verify(store, repair=True, **HERE)
    assert not report["ok"] and "--source" in report["notes"][0]
    sound = set(vidpipe.open(store).manifest["id"].to_pylist()) - {*report["findings"][0]["clips"]}
    assert report["problems"] == 1 and len([vidpipe.open(store).read(x, "aff") for x in sound]) == 5
    assert vidpipe.verify(store, repair=True, source=moved, **HERE)["ok"]
    assert snapshot(store) == before


def test_segments_are_repaired_from_an_archive(tmp_path):
    write_video(tmp_path / "long.mp4", barcodes(100))
    table = write_text(
        tmp_path / "t.csv", "path,label,start,end", "long.mp4,a,0,1", "long.mp4,b,2,3"
    )
    (tmp_path / "download").mkdir()
    with tarfile.open(tmp_path / "download/all.tar", "w") as tar:
        tar.add(tmp_path / "long.mp4", "long.mp4")
    (tmp_path / "long.mp4").unlink()
    shutil.move(table, tmp_path / "download")
    store = ingest_into(tmp_path, "csv", tmp_path / "download")
    before = snapshot(tmp_path / "store")
    Path(store.shard_urls(None)[0]).unlink()
    assert vidpipe.verify(store, repair=True, source=tmp_path / "download", **HERE)["ok"]
    assert snapshot(tmp_path / "store") == before


def test_stale_streams_and_leftovers(store, source):
    write_video(source / "a/1.mp4", barcodes(9))
    ingest_folder(source)
    leftovers = [store / f"rgb/000007-{'0' * 32}.tar", store / "_staging/5.raw"]
    for path in [*leftovers, store / "rgb/notes.txt"]:
        write_text(path, "x")
    report = vidpipe.verify(store, **HERE)
    assert report["problems"] == 2 and len(report["findings"]) == 4
    assert vidpipe.verify(store, repair=True, **HERE)["streams"]["aff"] == "ready"
    assert not any(map(Path.exists, leftovers)) and (store / "rgb/notes.txt").exists()


def test_an_edited_recipe_is_noticed(store):
    record = store / "aff/stream.json"
    record.write_text(record.read_text().replace('"dots": 500', '"dots": 400'))
    assert "recorded recipe" in vidpipe.verify(store, **HERE)["findings"][0]["message"]


def test_only_a_decode_finds_what_was_stored_wrong(source, monkeypatch):
    monkeypatch.setattr("vidpipe.store.flow_codec.encode_field", lambda _field: b"not a field")
    vidpipe.compute_flow(store := ingest_folder(source), **HERE)
    monkeypatch.undo()
    assert vidpipe.verify(store, **HERE)["ok"]
    assert vidpipe.verify(store, decode=True, **HERE)["problems"] == 2
    assert vidpipe.verify(store, decode=True, repair=True, **HERE)["ok"]


def test_streams_are_removed_with_their_children(cli, store, tmp_path):
    before = snapshot(store)
    assert "Name aff flow" in cli("remove", store, "flow").stderr
    assert cli("remove", store, "rgb").exit_code == 2 and cli("remove", store, "..").exit_code == 2
    assert "no stream 'afd'" in cli("remove", store, "aff", "afd").stderr
    assert snapshot(store) == before
    assert cli("remove", store, "flow", "aff").exit_code == 0
    assert snapshot(store) == {k: v for k, v in before.items() if k[:3] not in ("aff", "flo")}


def test_a_lost_shard_whose_source_is_gone_is_dropped_only_on_request(source, tmp_path):
    for number in (1, 2):
        shutil.copy(source / f"a/{number}.mp4", source / f"v_Swing_g01_c0{number}.mp4")
    (source / "testlist01.txt").write_text("v_Swing_g01_c01.avi\nv_Swing_g01_c02.avi")
    Path(ingest_into(tmp_path, "ucf101", source).shard_urls(None)[0]).unlink()
    (source / "v_Swing_g01_c01.mp4").unlink()
    with pytest.raises(vidpipe.StoreError, match="would drop 1"):
        ingest_into(tmp_path, "ucf101", source)
    assert vidpipe.info(ingest_into(tmp_path, "ucf101", source, overwrite=True))["clips"]["ok"] == 1


def test_damage_that_an_update_runs_into_is_made_anew_by_the_next_run(store, source):
    tar = next(store.glob("rgb/000000-*.tar"))
    flip_in_a_clip(tar)
    write_video(source / members(tar)[0].name.replace("%2F", "/"), barcodes(9))
    with pytest.raises(vidpipe.DamagedError, match=r"1 clips .* Run this command again"):
        ingest_folder(source)
    assert vidpipe.info(ingest_folder(source))["clips"]["ok"] == 6
    assert vidpipe.verify(store, repair=True, decode=True, **HERE)["ok"]
