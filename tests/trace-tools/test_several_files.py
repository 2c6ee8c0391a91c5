"""Several files, and folders of them, as one capture."""

import bz2
import gzip
import json
import random
import struct

import pytest
from captures import ethernet, lz4, packet, pcap
from support import COMMAND, execute, nearslice, read_frames


def capture(numbers, step_ns=10**6):
    """Each frame holds its number, which also gives its time."""
    frames = [ethernet(packet(struct.pack("!I", number))) for number in numbers]
    return pcap(frames, [10**18 + step_ns * number for number in numbers])


def numbers_in(path):
    return [int.from_bytes(frame[-4:]) for frame in read_frames(path)]


def test_named_files_are_read_in_the_order_given_by_every_tool(tmp_path):
    (tmp_path / "a").write_bytes(capture([1, 2], 10**9))
    (tmp_path / "b").write_bytes(gzip.compress(capture([3, 4, 5], 10**9)))

    def trace(*arguments):
        return nearslice("trace", *arguments, cwd=tmp_path)

    assert "warning" not in trace("convert", "a", "b", "out").stderr
    assert numbers_in(tmp_path / "out") == [1, 2, 3, 4, 5]
    assert "name their folder" in trace("convert", "b", "a", "--out", "out").stderr
    assert numbers_in(tmp_path / "out") == [3, 4, 5, 1, 2]
    trace("split", "a", "b", "parts", "--parts=1")
    assert numbers_in(tmp_path / "parts/part-0.pcap") == [1, 2, 3, 4, 5]
    assert json.loads(trace("info", "a", "b", "--json").stdout)["packets"] == 5
    trace("synth", "fitted", "--fit=a", "--fit=b")
    assert len(read_frames(tmp_path / "fitted")) == 5


def test_a_folder_is_read_in_time_order_whatever_its_names(tmp_path):
    """Rotated files, of which each period has three that overlap, as a tap's queues do."""
    dice, folder = random.Random(1), tmp_path / "tap"
    folder.mkdir()
    files = [[] for _ in range(600)]
    for number in range(3000):
        files[number // 15 * 3 + dice.randrange(3)].append(number)
    dice.shuffle(files)
    for name, numbers in enumerate(files):
        (folder / f"trace.pcap{name}").write_bytes(capture(numbers))
    (folder / "README").write_text("These are the captures of the campus tap.")
    command = ["prlimit", "--nofile=32", COMMAND, "trace", "convert", folder, tmp_path / "out"]
    assert "README, which is not a capture" in execute(*command).stderr
    assert numbers_in(tmp_path / "out") == list(range(3000))


def test_a_file_that_is_cut_short_or_damaged_is_named(tmp_path):
    (tmp_path / "whole").write_bytes(capture([7, 8]))
    (tmp_path / "short").write_bytes(capture([1, 2])[:-1])
    (tmp_path / "bad").write_bytes(capture([9]) + b"\xff" * 99)
    said = nearslice("trace", "convert", "short", "whole", "out", cwd=tmp_path).stderr
    assert "trace short is cut short" in said
    assert numbers_in(tmp_path / "out") == [1, 7, 8]
    said = nearslice("trace", "info", "whole", "bad", cwd=tmp_path, status=2).stderr
    assert "trace bad is damaged after 1 packets" in said


def test_wrong_names_are_refused_and_no_input_is_overwritten(tmp_path):
    (tmp_path / "empty").mkdir()
    for name in "abc":
        (tmp_path / name).write_bytes(capture([1]))
    for arguments, cause in [
        (["info", "empty"], "holds no capture"),
        (["info", "a", "absent"], "cannot open trace absent"),
        (["convert", "a"], "the output is not named"),
        (["convert", "a", "b", "c"], "would overwrite"),
        (["convert", ".", "--out", "c"], "would overwrite"),
    ]:
        assert cause in nearslice("trace", *arguments, cwd=tmp_path, status=2).stderr
    assert (tmp_path / "c").read_bytes() == capture([1])


def test_a_pattern_of_two_files_does_not_overwrite_the_second(tmp_path):
    (tmp_path / "a").write_bytes(capture([1]))
    (tmp_path / "b").write_bytes(second := gzip.compress(capture([2])))
    assert "--out" in nearslice("trace", "convert", "a", "b", cwd=tmp_path, status=2).stderr
    assert (tmp_path / "b").read_bytes() == second
    for _ in range(2):  # an earlier output may be replaced
        nearslice("trace", "convert", "a", "out", cwd=tmp_path)


def test_a_folder_may_hold_a_link_to_its_latest_file_and_one_just_begun(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    (folder / "a").write_bytes(capture([1, 2]))
    (folder / "latest").symlink_to("a")
    (folder / "b").write_bytes(capture([3])[:10])
    assert "holds b" in nearslice("trace", "convert", folder, tmp_path / "out").stderr
    assert numbers_in(tmp_path / "out") == [1, 2]


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lz4])
def test_a_capture_after_compressed_data_is_not_left_out_in_silence(compress, tmp_path):
    (tmp_path / "in").write_bytes(compress(capture([1])) + capture([2]))
    assert "other data" in nearslice("trace", "info", tmp_path / "in", status=2).stderr
    (tmp_path / "in").write_bytes(compress(capture([1])) + compress(capture([2])))
    nearslice("trace", "convert", "in", "out", cwd=tmp_path)
    assert numbers_in(tmp_path / "out") == [1, 2]
