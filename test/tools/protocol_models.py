"""Spin searches every interleaving of test/models, and must find the fault in each broken variant."""

import shutil

from tool import ROOT, require, run

DEADLOCK, ASSERTION = "pan:1: invalid end state", "pan:1: assertion violated"


def search(model: str, *settings: object, optimization: str = "-O0") -> str:
    require("spin")
    shutil.copytree(ROOT / "test/models", ".", dirs_exist_ok=True)
    run("spin", *(f"-D{setting}" for setting in settings), "-a", f"{model}.pml")
    run("cc", "-w", optimization, "-DSAFETY", "-DCOLLAPSE", "-DMEMLIM=2048", "pan.c", "-o", "pan")
    return run("./pan", "-n", "-w22", status=None, timeout=600).stdout


def expect_sound(report: str) -> None:
    assert "errors: 0" in report
    assert "not completed" not in report and "too small" not in report


def test_the_lock_and_the_ring_are_sound() -> None:
    expect_sound(search("lock", "RANKS=2", "ROUNDS=2"))
    expect_sound(search("ring", "WRITERS=2", "MESSAGES=2"))


def test_stripes_and_both_kinds_of_lock_are_sound() -> None:
    for model, rounds in (("stripes", 2), ("lock_all", 3), ("flag_tree", 2), ("reservations", 3)):
        expect_sound(search(model, "RANKS=2", f"ROUNDS={rounds}"))


def soak_larger_models_are_sound() -> None:
    expect_sound(search("lock", "RANKS=3", "ROUNDS=1", optimization="-O2"))
    expect_sound(search("lock", "RANKS=2", "ROUNDS=3", optimization="-O2"))
    expect_sound(search("ring", "WRITERS=3", "MESSAGES=1", optimization="-O2"))
    expect_sound(search("stripes", "RANKS=2", "ROUNDS=3", optimization="-O2"))
    expect_sound(search("flag_tree", "RANKS=2", "ROUNDS=3", optimization="-O2"))
    for model, rounds in (("stripes", 1), ("lock_all", 2), ("flag_tree", 1), ("reservations", 2)):
        expect_sound(search(model, "RANKS=3", f"ROUNDS={rounds}", optimization="-O2"))


def soak_broken_variants_fail() -> None:
    lock, ring = ["lock", "RANKS=3", "ROUNDS=1"], ["ring", "WRITERS=2", "MESSAGES=2"]
    assert ASSERTION in search(*lock, "BROKEN_WRITER_IGNORES_READERS")
    assert DEADLOCK in search(*lock, "BROKEN_CLAIM_ENDS_SILENTLY")
    assert DEADLOCK in search(*lock, "BROKEN_WAKES_BEFORE_CLEARING")
    assert DEADLOCK in search(*ring, "BROKEN_NO_SECOND_CLAIM")
    assert DEADLOCK in search(*ring, "BROKEN_SLEEPS_ON_THE_STAMP")
    assert "pan:1: " in search(*ring, "BROKEN_OVERFILLS")
    small = ["RANKS=2", "ROUNDS=2"]
    assert ASSERTION in search("stripes", *small, "BROKEN_LOOKS_BEFORE_HAZARD")
    assert ASSERTION in search("stripes", *small, "BROKEN_DOES_NOT_WAIT")
    assert ASSERTION in search("stripes", *small, "BROKEN_GOES_BACK_DURING_UPDATE")
    assert ASSERTION in search("stripes", "RANKS=3", "ROUNDS=1", "BROKEN_LETS_GO_BEFORE_WAITING")
    assert ASSERTION in search("lock_all", *small, "BROKEN_NO_SECOND_LOOK")
    assert ASSERTION in search("flag_tree", *small, "BROKEN_NO_SECOND_LOOK")
    assert ASSERTION in search("flag_tree", *small, "BROKEN_IGNORES_HOLDERS")
    assert DEADLOCK in search("flag_tree", *small, "BROKEN_FORGETS_EARLY_REQUEST")
    assert DEADLOCK in search("flag_tree", *small, "BROKEN_TRUSTS_OWN_STAGE")
    assert DEADLOCK in search("reservations", *small, "BROKEN_KEEPS_BACK_EVERY_LOCK")
    assert DEADLOCK in search("reservations", *small, "BROKEN_HOLDS_LOWER_RANKS")
    assert DEADLOCK in search("flag_tree", *small, "BROKEN_WINNER_QUEUES_LAST")
