"""Profiles and published functions, through the commands."""

import json
import random

import pytest
from support import DATA, SOURCE, each_engine, nearslice, needs_data, needs_two_cpus, run_job

TABLES = DATA / "slice-tables"
FOREIGN = SOURCE / "tests/formats/profile-1.json"
BUILT_IN = {
    "intel-2": "i5-7200U*",
    "intel-4": "i7-6700K*",
    "intel-6": "i7-8850H*",
    "intel-8-core": "i7-11700KF*",
    "intel-10": "i9-10900K*",
}


def slices_of(profile, addresses):
    text = "".join(f"{address:#x}\n" for address in addresses)
    done = nearslice("probe", "slice-of", "--profile", profile, input=text)
    return [int(line) for line in done.stdout.splitlines()]


def addresses_below(bits):
    chance = random.Random(bits)
    return [chance.randrange(2**bits) for _ in range(300)]


def modelled(masks, sequence, address):
    p = sum((address & mask).bit_count() % 2 << bit for bit, mask in enumerate(masks))
    return sequence[(address >> 6) % len(sequence) ^ p] if sequence else p


@needs_data
def test_every_published_table_imports_and_gives_its_slices(tmp_path):
    cases = []
    for path in TABLES.glob("adelaide/*.txt"):
        _, bits, masks, *rest = path.read_text().replace(",", " ").splitlines()
        cases.append(([path], int(bits), masks, " ".join(rest)))
    for path in TABLES.glob("mccalpin/PermSelectMasks*"):
        sequence = path.with_name(path.name.replace("PermSelectMasks", "BaseSequence"))
        span, masks = path.read_text().splitlines()[:2]
        cases.append(([path, sequence], int(span.split()[1]) + 1, masks, sequence.read_text()))
    assert len(cases) == 29

    for files, bits, masks, sequence in cases:
        nearslice("probe", "import", *files, "--out", tmp_path / "p")
        model = [int(mask, 16) for mask in masks.split()], [int(n) for n in sequence.split()]
        addresses = addresses_below(bits)
        assert slices_of(tmp_path / "p", addresses) == [modelled(*model, a) for a in addresses]
        options = ["--profile", tmp_path / "p"]
        beyond = nearslice("probe", "slice-of", *options, input=f"{2**bits:x}", status=2)
        assert "out of the range" in beyond.stderr


@needs_data
@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_functions_match_the_published_files(name, tmp_path):
    (path,) = TABLES.glob(f"adelaide/{BUILT_IN[name]}")
    nearslice("probe", "import", path, "--out", tmp_path / "p")
    assert slices_of(name, addresses_below(39)) == slices_of(tmp_path / "p", addresses_below(39))


@needs_data
def test_the_built_in_16_slice_function_is_the_published_table_renumbered(tmp_path):
    files = [
        TABLES / f"mccalpin/{kind}_SKX_16-slice.tbl" for kind in ("PermSelectMasks", "BaseSequence")
    ]
    nearslice("probe", "import", *files, "--out", tmp_path / "p")
    both = (slices_of(profile, addresses_below(38)) for profile in ("intel-16", tmp_path / "p"))
    assert len(set(zip(*both, strict=True))) == 16


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("4\n39\n5b5f575440\n", "give 2 slices, not 4"),
        ("2\n39\nxyz\n", "line 3: 'xyz' is not a mask"),
        ("2\n39\n40, 80\n0, 1\n", "at least 4"),
        ("14 37\n0x40\n", "name its base sequence"),
        ("", "too short"),
    ],
)
def test_a_bad_table_is_refused(contents, cause, tmp_path):
    (tmp_path / "t").write_text(contents)
    done = nearslice("probe", "import", tmp_path / "t", "--out", tmp_path / "p", status=2)
    assert cause in done.stderr
    assert not (tmp_path / "p").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "newer format 2"),
        ({"slices": 6}, "is damaged"),
        ({"method": "function"}, "is damaged"),
        ({"slices": 4}, "a latency for each slice"),
        ({"machine": ""}, "names no machine"),
        ({"cpus": [7]}, "is damaged"),
        (None, "is damaged"),
    ],
)
def test_a_damaged_or_newer_profile_is_refused_by_name(change, cause, tmp_path):
    text = FOREIGN.read_text()
    (tmp_path / "p").write_text(json.dumps(json.loads(text) | change) if change else text[:50])
    message = nearslice(
        "probe", "slice-of", "--profile", tmp_path / "p", input="0", status=2
    ).stderr
    assert f"profile {tmp_path / 'p'} " in message
    assert cause in message


@needs_two_cpus
def test_another_machines_profile_is_read_but_not_used_for_placement(trace, tmp_path):
    assert slices_of(FOREIGN, [0x40, 0x1FC0]) == [1, 7]
    done = nearslice("run", "--trace", trace, "--out", tmp_path, "--profile", FOREIGN, status=2)
    assert "of another machine" in done.stderr


@needs_two_cpus
@each_engine
def test_a_profile_that_does_not_hold_shows_as_a_fallback(engine, trace, tmp_path):
    (tmp_path / "t").write_text("2\n46\n2aaaaaaaa000\n")  # no cache has this function
    nearslice("probe", "import", tmp_path / "t", "--out", tmp_path / "p")
    (run,) = run_job(
        trace, tmp_path, f"--engine={engine}", "--profile", tmp_path / "p", drawn=True
    )["runs"]
    assert "was not used" in run["slice_map"]["fallback"]
    assert "The slice map fell back" in (tmp_path / "report.html").read_text()


def test_probe_saves_caches_and_plots(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    found = json.loads(nearslice("probe", "--json", "--out", tmp_path / "p").stdout)
    (cached,) = (tmp_path / "nearslice").iterdir()
    assert cached.read_text() == (tmp_path / "p").read_text()
    assert json.loads(cached.read_text())["slices"] == found["slices"]
    if not found["slices"]:
        pytest.skip("timing shows no slices on this machine")

    cached.write_text("damaged")
    assert "Write latency" in nearslice("probe", "--plot", tmp_path / "map.pdf").stdout
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")
    assert json.loads(cached.read_text())["format"] == 1
