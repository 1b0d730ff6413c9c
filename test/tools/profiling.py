"""mpirun --profile: its figures, its advice, and its page in a real browser."""

import html
import json
import os
import re
from pathlib import Path
from typing import Any, Optional

from configurations import CONFIGURATIONS, ON_ONE_HOST, Variables
from tool import ROOT, WEST, build, move_to_two_hosts, place, refused, require, run

# Runs after the page's own script, and leaves what it finds in the document.
PROBE = """<script>
const canvas = document.querySelector(".window canvas"), found = {};
function look(origin, target) {
    const x = LEFT + PLOT * (target + 0.3) / profile.ranks, y = TOP + PLOT * (origin + 0.3) / profile.ranks;
    const box = canvas.getBoundingClientRect(), zoom = 2 * box.width / canvas.width;
    const where = {clientX: box.left + x * zoom, clientY: box.top + y * zoom};
    canvas.dispatchEvent(new PointerEvent("pointermove", where));
    const [red, green, blue] = canvas.getContext("2d").getImageData(2 * x, 2 * y, 1, 1).data;
    return {says: canvas.nextSibling.textContent, light: red + green + blue};
}
if (canvas) {
    found.cells = [look(0, 1), look(3, 4), look(4, 3), look(1, 4)];
    const measure = document.querySelector("select");
    measure.value = "bytes";
    measure.dispatchEvent(new Event("change"));
    found.by_bytes = [look(3, 4), look(4, 3)];
}
found.text = document.querySelector("main").innerText;
found.images = document.images.length;
found.height = document.body.scrollHeight;
found.overflows = document.documentElement.scrollWidth > innerWidth;
document.body.append(Object.assign(document.createElement("output"), {textContent: JSON.stringify(found)}));
</script>"""


def whole_profile(ranks: int, kind: str, *options: object, env: Optional[Variables] = None) -> Any:
    program = Path("traffic").resolve() if Path("traffic").exists() else build("traffic.c", "-g")
    run("mpirun", "-n", ranks, "--profile", "p.json", *options, program, kind, env=env)
    return json.loads(Path("p.json").read_text())


def profile(*arguments: Any, **options: Any) -> Any:
    return whole_profile(*arguments, **options)["windows"]


def topics(window: dict[str, Any]) -> set[str]:
    return {advice["topic"] for advice in window["advice"]}


def expect_ring(window: dict[str, Any]) -> None:
    assert (window["name"], window["flavor"], window["windows"]) == ("grid", "allocate", 1)
    assert window["operations"] == {
        "put": {"count": 6, "bytes": 48},
        "get": {"count": 3, "bytes": 2400},
        "accumulate": {"count": 3, "bytes": 96},
        "get_accumulate": {"count": 3, "bytes": 24},
        "compare_and_swap": {"count": 3, "bytes": 24},
    }
    sizes = [(sizes["from"], sizes["to"], sizes["count"]) for sizes in window["sizes"]]
    assert sizes == [(1, 8, 12), (9, 32, 3), (513, 2048, 3)]
    for rank, row in enumerate(window["ranks"]):
        assert row["targets"] == sorted([[(rank + 1) % 3, rank + 1, 8 * rank + 8], [(rank - 1) % 3, 4, 848]])
        calls = {
            name.removeprefix("MPI_Win_"): call["calls"] for name, call in row["synchronization"].items()
        }
        assert calls == {"fence": 2, "lock": rank + 1, "unlock": rank + 1, "free": 1}
    assert sum(window["routes"].values()) == 2592


def test_counts_and_routes_on_every_component() -> None:
    routes = {"sm": {"mapped"}, "pt2pt": {"shm"}, "pt2pt-tcp": {"tcp"}}
    for name in ON_ONE_HOST:
        configuration = CONFIGURATIONS[name]
        (window,) = profile(3, "ring", env=configuration.variables)
        expect_ring(window)
        assert window["component"] == configuration.parameters["osc"]
        assert set(window["routes"]) <= routes.get(name, {name[:3], f"{name[:3]}_rma"})


def test_a_job_of_two_hosts_shows_both_routes() -> None:
    require("mpiexec.hydra")
    move_to_two_hosts()
    command = [build("traffic.c"), "ring"]
    env = {"OMPI_MCA_osc_profile_json": "p.json"}
    run("mpiexec.hydra", "-n", 2, *command, ":", "-n", 1, *WEST, *command, env=env)
    (window,) = json.loads(Path("p.json").read_text())["windows"]
    expect_ring(window)
    assert window["routes"] == {"mapped": 856, "tcp": 1736}


def test_the_checker_adds_nothing_to_the_counts_and_still_finds_faults() -> None:
    expect_ring(*profile(3, "ring", "--check"))
    result = run("mpirun", "-n", 2, "--check", "--profile", "both.json", "./traffic", "heap", status=66)
    assert "never freed" in result.stdout + result.stderr
    assert json.loads(Path("both.json").read_text())["windows"][0]["operations"]["put"]["count"] == 2000


def test_waits_are_charged_to_the_rank_and_call_that_waited() -> None:
    for kind, call, waiter, topic in [("late", "fence", 0, "imbalance"), ("held", "lock", 1, "locks")]:
        (window,) = profile(2, kind)
        waited = [row["synchronization"][f"MPI_Win_{call}"]["ns"] for row in window["ranks"]]
        assert waited[waiter] > waited[1 - waiter] and topics(window) == {topic}, window


def test_advice_goes_away_when_it_is_followed() -> None:
    assert topics(*profile(2, "heap")) == {"memory", "flushes"}
    assert topics(*profile(2, "alloc_mem")) == set()
    assert topics(*profile(2, "alloc_mem", "--mca", "osc", "pt2pt")) == {"component", "flushes"}
    # Loads and stores may take too small a share of the run to be worth advice.
    assert "hot target" in topics(*profile(4, "heap"))


def test_it_says_when_moving_pages_would_pay() -> None:
    def on_memory(kind: str) -> str:
        (text,) = [advice["text"] for advice in profile(2, kind)[0]["advice"] if advice["topic"] == "memory"]
        assert "MPI_Win_allocate" in text
        return text

    assert "--mca osc_sm_share_pages auto" in on_memory("busy")
    assert "osc_sm_share_pages" not in on_memory("heap")


def test_the_whole_run_is_accounted_for_by_rank_and_line() -> None:
    found = whole_profile(2, "uneven")
    waiter, sleeper = found["time"]
    assert waiter["collectives"] > waiter["computing"] and sleeper["computing"] > sleeper["collectives"]
    assert {"messages", "files"} <= waiter.keys()
    first = found["sites"][0]
    assert (first["call"], first["location"], first["function"]) == (
        "MPI_Bcast",
        place("bcast", "traffic.c"),
        "uneven",
    )
    assert (first["calls"], first["most_rank"]) == (4002, 0)
    (barrier,) = [site for site in found["sites"] if site["location"] == place("barrier", "traffic.c")]
    assert [stack["calls"] for stack in barrier["stacks"]] == [2, 2]
    assert all(stack["places"][1].endswith(" in uneven") for stack in barrier["stacks"])
    assert found["advice"][0]["text"].startswith("Rank 1 computed for")


def test_advice_is_ranked_and_the_trivial_is_dropped() -> None:
    savings = [advice["saves_ns"] for advice in whole_profile(2, "heap")["advice"]]
    assert len(savings) > 1 and savings == sorted(savings, reverse=True)
    found = whole_profile(4, "mostly_idle")
    assert all(advice["saves_ns"] >= found["ns"] // 100 for advice in found["advice"])


def test_unnamed_windows_are_grouped_by_where_they_were_made() -> None:
    found = {window["made_at"]: window["windows"] for window in profile(2, "unnamed")}
    assert found == {place("allocate", "traffic.c"): 40, place("dynamic", "traffic.c"): 40}


def test_it_says_how_much_memory_moved_and_why_the_rest_did_not() -> None:
    found = whole_profile(2, "moving", "--mca", "osc_sm_share_pages", "auto", "--profile", "p.html")
    windows = {window["name"]: (window["moved_bytes"], window["unmoved"]) for window in found["windows"]}
    assert windows == {
        "busy": (1 << 20, [{"bytes": 1 << 20, "because": "its traffic has not paid for a move"}]),
        "small": (0, [{"bytes": 16, "because": "it holds no whole page"}]),
        "allocated": (0, []),
    }
    text = " ".join(in_browser("p.html")["text"].split())
    assert "moved into shared memory 1 MiB stayed, because its traffic has not paid for a move 1 MiB" in text


def test_ranks_are_those_of_the_world() -> None:
    found = {w["name"]: [(row["rank"], row["targets"]) for row in w["ranks"]] for w in profile(4, "halves")}
    assert found == {
        "even": [(0, [[2, 1, 8]]), (2, [[2, 1, 8]])],
        "odd": [(1, [[3, 1, 8]]), (3, [[3, 1, 8]])],
    }


def test_many_windows_are_summed_and_none_is_lost() -> None:
    windows = profile(2, "many")
    assert len(windows) <= 65 and sum(window["windows"] for window in windows) == 2001
    assert sum(window["operations"].get("put", {"count": 0})["count"] for window in windows) == 4000
    assert any(window["name"] == "scratch" and "windows" in topics(window) for window in windows)
    assert [window["windows"] for window in windows if window["name"] == "kept"] == [1]
    assert [window["name"] for window in windows if window["rest"]] == [""]


def test_a_file_that_cannot_be_written_is_an_error() -> None:
    program = build("traffic.c")
    Path("folder").mkdir()
    for path in ("missing/p.html", "folder", ""):
        refused("mpirun", "-n", 1, "--profile", path, program, "ring", saying="mpirun: cannot write")
    env = {"OMPI_MCA_osc_profile": "missing/p.html"}
    result = refused(build("last_words.c"), env=env, saying="cannot write the profile missing/p.html")
    assert result.stdout == "last words\n"


def in_browser(page: str) -> Any:
    require("chromium")
    Path("probed.html").write_text(Path(page).read_text() + PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update user-data-dir=browser window-size=1200,900 dump-dom"
    flags += " no-sandbox" if os.geteuid() == 0 else ""
    address = Path("probed.html").resolve().as_uri()
    document = run("chromium", *(f"--{flag}" for flag in flags.split()), address, quiet=True).stdout
    return json.loads(html.unescape(re.search("<output>(.*)</output>", document)[1]))


def test_the_page_shows_256_ranks_and_names_stay_text() -> None:
    name = '</script><img src=x> & "\u00e9" <!--'
    run("mpirun", "-n", 256, "--profile", "p.html", "--profile", "p.json", build("traffic.c"), "ring", name)
    assert Path("p.json").read_text() in Path("p.html").read_text()
    found = in_browser("p.html")
    assert name in found["text"] and found["images"] == 0
    for expected in (
        "256 ranks",
        "component sm",
        "loads and stores",
        "MPI_Win_fence",
        "compare_and_swap",
        "computing",
        "The costliest calls",
    ):
        assert expected in found["text"], expected
    assert found["height"] < 1900 and not found["overflows"]
    one, four, reads, none = found["cells"]
    assert one["says"] == "rank 0 to rank 1: 1 operation, 8 B"
    assert four["says"] == "rank 3 to rank 4: 4 operations, 32 B"
    assert none["light"] > one["light"] > four["light"] == reads["light"]
    assert found["by_bytes"][0]["light"] > found["by_bytes"][1]["light"]


def test_the_page_of_a_program_with_no_windows_says_so() -> None:
    run("mpirun", "-n", 2, "--profile", "p.html", build("traffic.c"), "nothing")
    assert "no windows" in in_browser("p.html")["text"]


def test_notifications_are_counted() -> None:
    run("mpirun", "-n", 2, "--profile", "p.json", build(ROOT / "examples/wavefront.c", "-g"))
    (window,) = json.loads(Path("p.json").read_text())["windows"]
    producer, consumer = (row["synchronization"] for row in window["ranks"])
    assert producer["notifications"]["calls"] == consumer["MPIX_Win_wait_notify_value"]["calls"] == 5 * 1024
