import io
import multiprocessing
import os
import signal
import tracemalloc
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svmrl_ros.checkpoint import (
    MAX_ARRAYS,
    MAX_MEGABYTES,
    Checkpoint,
    load_checkpoint,
    save_checkpoint,
)
from svmrl_ros.control.settings import RECIPES
from svmrl_ros.errors import InputError, SvmrlError
from svmrl_ros.files import TWO_LINK_URDF
from svmrl_ros.sim.settings import two_link
from svmrl_ros.sim.simulation import Simulation

LEARNERS = [name for name, recipe in RECIPES.items() if recipe.learns]
JOINTS = ("joint1", "joint2")
ARRAYS = {"a.weights": np.arange(6.0).reshape(2, 3), "name": np.array("é"), "none": np.zeros(0)}
SMALL = Checkpoint("krls_q", JOINTS, 3, ARRAYS)
FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def path(tmp_path):
    save_checkpoint(tmp_path / "model.npz", SMALL)
    return tmp_path / "model.npz"


def simulation(name, load="", seconds=1.0):
    simulator, controller = two_link()
    changes = {"controller": name, "episode_duration": seconds, "action.window": 40}
    return Simulation(simulator, replace(controller.updated(changes), load=str(load)))


def rewrite(path, **changes):
    with np.load(path) as file:
        arrays = {**file, **changes}
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})


def refusal(path, controller="krls_q", joints=JOINTS):
    with pytest.raises(InputError) as caught:
        load_checkpoint(path, controller, joints)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value)


@pytest.mark.parametrize("joints", [JOINTS, ()])
def test_what_is_saved_comes_back_and_plain_numpy_reads_it(path, joints):
    save_checkpoint(path, SMALL._replace(joints=joints))
    np.testing.assert_equal(load_checkpoint(path, "krls_q", joints), SMALL._replace(joints=joints))
    with np.load(path, allow_pickle=False) as file:
        assert file["format_version"] == 3
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", LEARNERS)
def test_stopping_saving_and_loading_gives_the_same_torques_as_not_stopping(name, path):
    unbroken = simulation(name, seconds=2.5)
    unbroken.run_episode()
    save_checkpoint(path, unbroken.controller.checkpoint())
    resumed = simulation(name, path, seconds=2.5)
    for scenario in ("payload", "nominal"):
        torque = resumed.run_episode(scenario).torque
        np.testing.assert_array_equal(torque, unbroken.run_episode(scenario).torque)
    fresh = simulation(name, seconds=2.5)
    fresh.arm.episodes = 2
    assert not np.array_equal(fresh.run_episode().torque, torque)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_file_in_format_1_still_loads_with_all_that_it_learned(name):
    """These files stay as they are, because users have ones like them."""
    loaded = simulation(name, FORMAT_1 / f"{name}.npz")
    saved = load_checkpoint(FORMAT_1 / f"{name}.npz", name, JOINTS)
    np.testing.assert_equal(loaded.controller.checkpoint(), saved)
    assert loaded.controller.terms.dictionary_size > 0
    assert loaded.run_episode().metrics.max_error.max() < 0.1


@pytest.mark.parametrize(
    "stored", ["format_1/krls_ff.npz", "format_2/krls_ff.npz", "format_3/krls_ff.npz"]
)
def test_a_stored_feedforward_acts_under_todays_default_settings(stored):
    """The first learned all of the two-link arm's torque, and the others only a payload's."""
    load, errors = Path(__file__).parent / stored, []
    settings = {"controller": "krls_ff", "limits": {"torque": 200.0}, "episode_duration": 1.0}
    for more in ({}, {"load": load}):
        flaws = {"payload": 0.5, "coulomb_friction": 1.0}
        run = Simulation.from_urdf(TWO_LINK_URDF, imperfections=flaws, **settings, **more)
        assert (run.controller.terms.dictionary_size > 0) == bool(more)
        errors.append(run.run_episode().metrics.rms.max())
    assert errors[1] < errors[0] * (1.2 if "1" in stored else 0.1)


def test_another_controller_or_other_joints_are_refused(path):
    assert "controller 'krls_q', and this run uses 'krls_ff'" in refusal(path, "krls_ff")
    assert "[joint1, joint2], and this run has [joint2, joint1]" in refusal(
        path, joints=JOINTS[::-1]
    )


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"format_version": np.array(4), "joints": None}, "format version 4 is newer than 3"),
        ({"format_version": None}, "no format version"),
        ({"episodes": np.array(-1)}, "damaged"),
        ({"joints": np.array([1, 2])}, "joints holds int64"),
        ({"state.a.weights": np.array([np.nan])}, "not finite"),
        ({"state.name": np.array([print], dtype=object)}, "not numbers or text"),
    ],
)
def test_a_file_that_we_did_not_write_is_refused_with_the_reason(path, changes, reason):
    rewrite(path, **changes)
    assert reason in refusal(path)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"action.input": "error"}, "learned with input 'state', and the setting is now 'error'"),
        ({"action.variance": 0.5}, "learned with variance 0.1"),
        ({"action.dictionary_size": 5}, "the settings allow 5"),
    ],
)
def test_settings_that_change_its_meaning_are_refused(changes, reason):
    simulator, controller = two_link()
    with pytest.raises(InputError, match=f"krls_q.npz: .*{reason}"):
        Simulation(simulator, controller.updated({"load": str(FORMAT_1 / "krls_q.npz"), **changes}))


def test_a_file_that_is_cut_off_anywhere_or_missing_is_refused(path):
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 7), len(whole) - 1]:
        path.write_bytes(whole[:length])
        assert "cut off" in refusal(path)
    assert "no such checkpoint" in refusal(path.parent)


def test_large_files_are_refused_before_they_are_unpacked(path):
    def archive(name):
        return zipfile.ZipFile(path.with_name(name), "w", zipfile.ZIP_DEFLATED, compresslevel=1)

    os.truncate(path, (MAX_MEGABYTES + 1) * 10**6)
    with archive("bomb.npz") as bomb, bomb.open("zeros.npy", "w") as member:
        for _ in range(MAX_MEGABYTES + 1):
            member.write(bytes(10**6))
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**9,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with archive("claim.npz") as claiming:
        claiming.writestr("weights.npy", header.getvalue())
    with archive("many.npz") as many:
        for index in range(MAX_ARRAYS + 1):
            many.writestr(str(index), b"")
    tracemalloc.start()
    assert f"limit of {MAX_MEGABYTES} MB" in refusal(path)
    assert f"limit of {MAX_MEGABYTES} MB" in refusal(path.with_name("bomb.npz"))
    assert "not as long as its header says" in refusal(path.with_name("claim.npz"))
    assert f"limit of {MAX_ARRAYS}" in refusal(path.with_name("many.npz"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def save_and_die(path):
    open_member = zipfile.ZipFile.open

    def die_halfway(archive, name, *arguments, **options):
        if name == "state.last.npy":
            os.kill(os.getpid(), signal.SIGKILL)
        return open_member(archive, name, *arguments, **options)

    zipfile.ZipFile.open = die_halfway
    save_checkpoint(path, SMALL._replace(arrays={"first": np.ones(10**5), "last": np.ones(7)}))


def test_a_kill_during_a_save_leaves_the_previous_file_whole(path):
    saver = multiprocessing.get_context("fork").Process(target=save_and_die, args=(path,))
    saver.start()
    saver.join()
    assert saver.exitcode == -signal.SIGKILL
    assert max(file.stat().st_size for file in path.parent.iterdir()) > 700_000
    np.testing.assert_equal(load_checkpoint(path, "krls_q", JOINTS), SMALL)
    save_checkpoint(path, SMALL)
    assert list(path.parent.iterdir()) == [path]


def test_a_save_that_fails_says_why_and_keeps_the_previous_file(path):
    with pytest.raises(SvmrlError, match=r"not saved.*not finite"):
        save_checkpoint(path, SMALL._replace(arrays={"weights": np.array([np.inf])}))
    with pytest.raises(SvmrlError, match="not saved: No such file"):
        save_checkpoint(path.parent / "gone" / "model.npz", SMALL)
    np.testing.assert_equal(load_checkpoint(path, "krls_q", JOINTS), SMALL)


edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 4), st.binary(max_size=4)), min_size=1, max_size=3
)


def edited(content, changes):
    for share, length, inserted in changes:
        start = int(share * len(content))
        content = content[:start] + inserted + content[start + length :]
    return content


def test_any_flipped_byte_gives_a_refusal_or_nothing_but_what_was_saved(path):
    whole = path.read_bytes()
    for index in range(len(whole)):
        path.write_bytes(
            whole[:index] + bytes([whole[index] ^ 1 << index % 8]) + whole[index + 1 :]
        )
        try:
            loaded = load_checkpoint(path, "krls_q", JOINTS)
        except InputError:
            continue
        np.testing.assert_equal(
            loaded, SMALL._replace(arrays={n: ARRAYS[n] for n in loaded.arrays})
        )


@settings(max_examples=200)
@given(st.integers(0, 6), edits)
def test_no_damage_behind_a_valid_checksum_gives_a_traceback(path, victim, changes):
    damaged = path.with_name("damaged.npz")
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(damaged, "w") as target:
        for index, name in enumerate(source.namelist()):
            target.writestr(name, edited(source.read(name), changes if index == victim else []))
    try:
        loaded = load_checkpoint(damaged, "krls_q", JOINTS)
    except InputError:
        return
    assert np.isfinite(loaded.arrays["a.weights"]).all()


DAMAGE = {
    "missing": lambda array: None,
    "text": lambda array: np.full(array.shape, "x"),
    "nan": lambda array: np.full(array.shape, np.nan),
    "longer": lambda array: np.append(array, array.ravel()[:1]),
    "shorter": lambda array: np.atleast_1d(array)[1:],
    "nested": lambda array: array[None],
    "whole": lambda array: np.full(array.shape, -(2**62)),
    "zeros": np.zeros_like,
}


@pytest.mark.parametrize("name", LEARNERS)
@settings(max_examples=40)
@given(choices=st.data())
def test_no_damaged_array_loads_as_a_learner_that_is_not_sound(name, tmp_path, choices):
    path = tmp_path / "model.npz"
    path.write_bytes((FORMAT_1 / f"{name}.npz").read_bytes())
    sound = load_checkpoint(path, name, JOINTS).arrays
    victim = choices.draw(st.sampled_from(sorted(sound)))
    damage = DAMAGE[choices.draw(st.sampled_from(sorted(DAMAGE)))]
    rewrite(path, **{f"state.{victim}": damage(sound[victim])})
    try:
        loaded = simulation(name, path, seconds=0.5)
    except InputError:
        return
    for key, array in loaded.controller.checkpoint().arrays.items():
        assert (array.shape, array.dtype.kind) == (sound[key].shape, sound[key].dtype.kind)
        assert array.dtype.kind == "U" or np.isfinite(array).all()
    assert np.isfinite(loaded.run_episode().torque).all()
