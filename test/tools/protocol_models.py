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


def soak_larger_models_are_sound() -> None:
    expect_sound(search("lock", "RANKS=3", "ROUNDS=1", optimization="-O2"))
    expect_sound(search("lock", "RANKS=2", "ROUNDS=3", optimization="-O2"))
    expect_sound(search("ring", "WRITERS=3", "MESSAGES=1", optimization="-O2"))


def soak_broken_variants_fail() -> None:
    lock, ring = ["lock", "RANKS=3", "ROUNDS=1"], ["ring", "WRITERS=2", "MESSAGES=2"]
    assert ASSERTION in search(*lock, "BROKEN_WRITER_IGNORES_READERS")
    assert DEADLOCK in search(*lock, "BROKEN_CLAIM_ENDS_SILENTLY")
    assert DEADLOCK in search(*lock, "BROKEN_WAKES_BEFORE_CLEARING")
    assert DEADLOCK in search(*ring, "BROKEN_NO_SECOND_CLAIM")
    assert DEADLOCK in search(*ring, "BROKEN_SLEEPS_ON_THE_STAMP")
    assert "pan:1: " in search(*ring, "BROKEN_OVERFILLS")
