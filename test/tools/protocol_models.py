"""Spin searches every interleaving of test/models, and must find the fault in each broken variant."""

import shutil

from tool import ROOT, require, run

DEADLOCK, ASSERTION = "pan:1: invalid end state", "pan:1: assertion violated"

# A model of weak memory with its settings, and each order that it must miss if that is weakened.
WEAKENINGS = {
    "doorbell": "fence_after_arming fence_before_ringing publishing observing",
    "ring WRITERS=1 MESSAGES=3 SLOTS=1": "claiming stamping reading_the_stamp moving_the_head "
    "reading_the_head fence_before_announcing asking_for_room",
    "lanes WRITERS=1 MESSAGES=3 SLOTS=1": "claiming_in_the_lane stamping_the_lane reading_the_lanes_stamp "
    "moving_the_lanes_head",
    "lock THREADS=2 ROUNDS=1": "locking unlocking",
    "lock_all THREADS=3 ROUNDS=1": "node_fence lowering reading_allowed allowing",
    "lock_all THREADS=2 ROUNDS=1 SPANS_NODES": "flag_fence",
    "stripes THREADS=2 ROUNDS=2": "node_fence clearing_the_hazard reading_hazards reading_the_mode "
    "going_back spin_locking spin_unlocking",
    "region_view ROUNDS=2 DEPTH=2": "storing_fields ending_the_change first_look loading_fields",
    "mailbox SENDERS=2 ROUNDS=1": "taking_the_turn ending_the_turn stamping seeing_the_request answering "
    "seeing_the_answer",
    "bias ROUNDS=3": "process_fence leaving seeing_it_outside keeping",
    "counter ROUNDS=1": "adding reading",
    "node_tree THREADS=2 ROUNDS=3": "showing_the_round seeing_the_round",
    "node_tree THREADS=3 ROUNDS=1": "counting",
    "node_tree THREADS=2 ROUNDS=2 FENCES": "counting",
}


def search(model: str, *settings: object, optimization: str = "-O0") -> str:
    require("spin")
    shutil.copytree(ROOT / "test/models", ".", dirs_exist_ok=True)
    # Spin would drop the variables that only the C code of weak/memory.pml reads.
    keep = ["-o2"] if model.startswith("weak/") else []
    run("spin", *keep, *(f"-D{setting}" for setting in settings), "-a", f"{model}.pml")
    run("cc", "-w", optimization, "-DSAFETY", "-DCOLLAPSE", "-DMEMLIM=2048", "pan.c", "-o", "pan")
    return run("./pan", "-n", "-w22", "-m100000", status=None, timeout=600).stdout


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


def search_weak(line: str, optimization: str = "-O0") -> str:
    return search(*f"weak/{line}".split(), optimization=optimization)


def test_memory_orders_are_sound() -> None:
    for line in (
        "doorbell",
        "ring WRITERS=1 MESSAGES=2 SLOTS=1",
        "lanes WRITERS=1 MESSAGES=2 SLOTS=1",
        "lock THREADS=2 ROUNDS=1",
        "lock_all THREADS=2 ROUNDS=2",
        "stripes THREADS=2 ROUNDS=1",
        "region_view ROUNDS=2 DEPTH=2",
        "counter ROUNDS=1",
        "bias ROUNDS=3",
        "mailbox SENDERS=1 ROUNDS=2",
        "node_tree THREADS=2 ROUNDS=2",
        "node_tree THREADS=2 ROUNDS=2 FENCES",
        "node_tree THREADS=3 ROUNDS=3 AWAKE",
    ):
        expect_sound(search_weak(line))
    assert DEADLOCK in search_weak("doorbell WEAKEN=fence_before_ringing")
    assert ASSERTION in search_weak("doorbell WEAKEN=publishing")


def soak_memory_orders_are_sound_in_larger_models() -> None:
    for line in (
        *WEAKENINGS,
        "doorbell DEPTH=2",
        "ring WRITERS=2 MESSAGES=1 SLOTS=1",
        "ring WRITERS=1 MESSAGES=4 SLOTS=2 DEPTH=2",
        "lanes WRITERS=2 MESSAGES=2 SLOTS=1 AWAKE",
        "lanes WRITERS=1 MESSAGES=4 SLOTS=2 AWAKE",
        "lock THREADS=2 ROUNDS=2 DEPTH=2",
        "lock THREADS=3 ROUNDS=1",
        "lock_all THREADS=2 ROUNDS=2 DEPTH=2",
        "lock_all THREADS=2 ROUNDS=2 DEPTH=2 SPANS_NODES",
        "stripes THREADS=2 ROUNDS=2 DEPTH=2",
        "counter ROUNDS=2 DEPTH=2",
        "node_tree THREADS=2 ROUNDS=3 FENCES",
        "node_tree THREADS=3 ROUNDS=4 AWAKE",
        "node_tree THREADS=3 ROUNDS=4 AWAKE FENCES",
    ):
        expect_sound(search_weak(line, "-O1"))


def soak_weakened_orders_fail() -> None:
    for line, orders in WEAKENINGS.items():
        for order in orders.split():
            report = search_weak(f"{line} WEAKEN={order}")
            assert ASSERTION in report or DEADLOCK in report, (line, order)


def soak_no_sleeping_thread_is_forgotten() -> None:
    for vcis, stores in ((1, 1), (2, 0), (2, 1), (2, 3)):
        expect_sound(search("standby", "THREADS=2", f"VCIS={vcis}", f"STORES={stores}", optimization="-O1"))
    for fault in ("NO_HAND_OVER", "NO_DEADLINE", "WATCHER_MINDS_ITS_OWN"):
        assert DEADLOCK in search("standby", "THREADS=2", "VCIS=2", "STORES=1", f"BROKEN_{fault}")
