// Draws the profile. The program's names reach the page only as text nodes.
"use strict";

const profile = JSON.parse(document.getElementById("profile").textContent);
const WINDOWS_OPEN_AT_FIRST = 6;
const PLOT = 512, LEFT = 52, TOP = 8;
const COLOURS = ["#3a72b8", "#e07b28", "#3f9b6d", "#c2475a", "#8565b5", "#8c6d4f", "#d67bb4", "#6f7782", "#a8a22c", "#2aa9b8"];
const ROUTES = {
    mapped: "loads and stores",
    cross_memory: "cross-memory attach",
    shm: "shared-memory messages",
    tcp: "TCP messages",
    ucx: "UCX messages",
    ucx_rma: "UCX put and get",
    ucx_atomics: "UCX atomics",
};

function element(tag, properties, ...children) {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children);
    return node;
}

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const greatest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const note = (text) => element("span", {className: "note"}, text);
const heading = (...parts) => element("h3", {}, ...parts);
const operationsOf = (win) => sum(Object.values(win.operations).map((kind) => kind.count));

function scaled(value, step, units) {
    let unit = 0;
    for (; value >= step && unit < units.length - 1; unit++) value /= step;
    return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${units[unit]}`;
}
const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const time = (ns) => scaled(ns, 1000, ["ns", "\u00b5s", "ms", "s"]);

function table(titles, rows) {
    const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
    return element("table", {}, row("th", titles), ...rows.map((cells) => row("td", cells)));
}

function bar(share) {
    const fill = element("span", {className: "bar", style: `width: max(1px, ${100 * share}%)`});
    return element("span", {className: "track"}, fill);
}

// A canvas with a line under it that says what the pointer is on. `describe` gets shares of the plot.
function chart(label, plotHeight, footHeight, describe) {
    const width = LEFT + PLOT + 8, height = TOP + plotHeight + footHeight, scale = 2;
    const canvas = element("canvas", {width: scale * width, height: scale * height, role: "img", ariaLabel: label});
    canvas.style.width = `${width}px`;
    const readout = element("div", {className: "readout note"});
    canvas.onpointermove = canvas.onpointerdown = (event) => {
        const box = canvas.getBoundingClientRect(), zoom = width / box.width;
        const x = ((event.clientX - box.left) * zoom - LEFT) / PLOT;
        const y = ((event.clientY - box.top) * zoom - TOP) / plotHeight;
        readout.textContent = x >= 0 && x < 1 && y >= 0 && y < 1 ? describe(x, y) : "";
    };
    const pen = canvas.getContext("2d");
    pen.setTransform(scale, 0, 0, scale, scale * LEFT, scale * TOP);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    return {pen, nodes: [canvas, readout]};
}

function write(pen, text, x, y, align = "center", colour = "#556070") {
    pen.fillStyle = colour;
    pen.textAlign = align;
    pen.fillText(text, x, y);
}

// At most 16 ranks to label, each with the middle of its column.
function ticks(ranks) {
    const step = 2 ** Math.max(0, Math.ceil(Math.log2(ranks.length / 16)));
    return ranks.map((rank, i) => [rank, (i + 0.5) * PLOT / ranks.length]).filter((_, i) => i % step === 0);
}

const shade = (share) => `hsl(${200 + 25 * share} 70% ${84 - 62 * share}%)`;

// Past one rank to a pixel, a square stands for several ranks and shows their sum.
function binTraffic(win, ranks, bins) {
    const binOf = new Map(ranks.map((rank, i) => [rank, Math.floor(i * bins / ranks.length)]));
    const grid = {operations: new Float64Array(bins * bins), bytes: new Float64Array(bins * bins)};
    for (const row of win.ranks)
        for (const [target, operations, bytes] of row.targets) {
            const at = binOf.get(row.rank) * bins + binOf.get(target);
            grid.operations[at] += operations;
            grid.bytes[at] += bytes;
        }
    const names = Array.from({length: bins}, () => []);
    for (const [rank, bin] of binOf) names[bin].push(rank);
    return {grid, names: names.map((all) => all.length > 1 ? `ranks ${all[0]}-${all.at(-1)}` : `rank ${all[0]}`)};
}

function drawHeat(pen, ranks, bins, values, format) {
    // The scale spans a factor of four or more, so that even traffic looks even.
    const most = greatest(values), least = values.reduce((a, b) => b && b < a ? b : a, Math.ceil(most / 4));
    const side = PLOT / bins, gap = bins <= 64 ? 1 : 0;
    pen.clearRect(-LEFT, -TOP, 2 * PLOT, 2 * PLOT);
    pen.fillStyle = "#f4f6f9";
    pen.fillRect(0, 0, PLOT, PLOT);
    values.forEach((value, at) => {
        if (!value) return;
        const share = most > least ? Math.log(value / least) / Math.log(most / least) : 1;
        const x = at % bins * side, y = Math.floor(at / bins) * side;
        pen.fillStyle = shade(share);
        pen.fillRect(x, y, side - gap, side - gap);
        if (bins <= 8) write(pen, format(value), x + side / 2, y + side / 2, "center", share > 0.45 ? "white" : "black");
    });
    for (const [rank, at] of ticks(ranks)) {
        write(pen, rank, at, PLOT + 10);
        write(pen, rank, -6, at, "right");
    }
    write(pen, "target", PLOT, PLOT + 28, "right");
    pen.rotate(-Math.PI / 2);
    write(pen, "origin", -PLOT / 2, 8 - LEFT);
    pen.rotate(Math.PI / 2);
    for (let x = 0; x < 160; x++) {
        pen.fillStyle = shade(most > least ? x / 159 : 1);
        pen.fillRect(70 + x, PLOT + 23, 1, 10);
    }
    write(pen, format(least), 64, PLOT + 28, "right");
    write(pen, `${format(most)} (log scale)`, 236, PLOT + 28, "left");
}

function heatMap(win) {
    if (!operationsOf(win)) return [heading("Origin by target"), note("No operations.")];
    const involved = new Set(win.ranks.map((row) => row.rank));
    for (const row of win.ranks) for (const [target] of row.targets) involved.add(target);
    const ranks = [...involved].sort((a, b) => a - b), bins = Math.min(ranks.length, PLOT);
    const {grid, names} = binTraffic(win, ranks, bins);
    const {pen, nodes} = chart("Traffic by origin and target", PLOT, 38, (x, y) => {
        const origin = Math.floor(y * bins), target = Math.floor(x * bins), at = origin * bins + target;
        return `${names[origin]} to ${names[target]}: ${plural(grid.operations[at], "operation")}, ${size(grid.bytes[at])}`;
    });
    const measure = element("select", {ariaLabel: "Measure"}, new Option("operations"), new Option("bytes"));
    measure.onchange = () => drawHeat(pen, ranks, bins, grid[measure.value], measure.value === "bytes" ? size : count);
    measure.onchange();
    return [heading("Origin by target", measure), ...nodes];
}

function traffic(win) {
    if (!operationsOf(win)) return [];
    const all = operationsOf(win), bytes = sum(Object.values(win.routes));
    const range = (sizes) => sizes.to ? `${size(sizes.from)} to ${size(sizes.to)}` : `over ${size(sizes.from - 1)}`;
    return [
        heading("Operations"),
        table(["kind", "count", "bytes", "mean size"], Object.entries(win.operations).map(([name, kind]) =>
            [name, count(kind.count), size(kind.bytes), size(kind.bytes / kind.count)])),
        heading("Sizes"),
        table(["size", "count", ""], win.sizes.map((sizes) => [range(sizes), count(sizes.count), bar(sizes.count / all)])),
        heading("Routes"),
        table(["route", "bytes", ""], Object.entries(win.routes).map(([route, carried]) =>
            [ROUTES[route], size(carried), bar(carried / bytes)])),
    ];
}

const waitOf = (row, call) => row.synchronization[call]?.ns ?? 0;

function waitChart(win, calls) {
    const height = 110, rows = win.ranks, side = PLOT / rows.length;
    const most = greatest(rows.map((row) => sum(calls.map((call) => waitOf(row, call))))) || 1;
    const {pen, nodes} = chart("Time waiting by rank", height, 18, (x) => {
        const row = rows[Math.floor(x * rows.length)], waits = calls.filter((call) => waitOf(row, call));
        return `rank ${row.rank}: ${waits.map((call) => `${call} ${time(waitOf(row, call))}`).join(", ")}`;
    });
    rows.forEach((row, i) => {
        let top = height;
        calls.forEach((call, c) => {
            const part = height * waitOf(row, call) / most, gap = side >= 6 ? side / 8 : 0;
            pen.fillStyle = COLOURS[c % COLOURS.length];
            pen.fillRect(i * side + gap, top -= part, side - 2 * gap, part);
        });
    });
    for (const [rank, at] of ticks(rows.map((row) => row.rank))) write(pen, rank, at, height + 10);
    write(pen, time(most), -4, 0, "right");
    write(pen, "0", -4, height - 4, "right");
    return nodes;
}

// A closed section whose content is made when it is first opened.
function lazily(properties, summary, content) {
    const details = element("details", properties, element("summary", {}, ...summary));
    details.ontoggle = () => {
        if (details.open && details.children.length === 1) details.append(...content());
    };
    details.ontoggle();
    return details;
}

function waits(win) {
    const totalOf = (call) => sum(win.ranks.map((row) => waitOf(row, call)));
    const calls = [...new Set(win.ranks.flatMap((row) => Object.keys(row.synchronization)))];
    if (!calls.length) return [];
    calls.sort((a, b) => totalOf(b) - totalOf(a));
    const rows = calls.map((call, c) => {
        const swatch = element("span", {className: "swatch", style: `background: ${COLOURS[c % COLOURS.length]}`});
        const worst = win.ranks.reduce((a, b) => waitOf(b, call) > waitOf(a, call) ? b : a);
        const made = sum(win.ranks.map((row) => row.synchronization[call]?.calls ?? 0));
        const times = [time(totalOf(call) / win.ranks.length), `${time(waitOf(worst, call))} (rank ${worst.rank})`];
        return [element("span", {}, swatch, call), count(made), ...(totalOf(call) ? times : ["none", "none"])];
    });
    const byRank = () => [element("div", {className: "scroll"},
        table(["rank", ...calls], win.ranks.map((row) => [row.rank, ...calls.map((call) => time(waitOf(row, call)))])))];
    return [
        heading("Time waiting, by rank"),
        ...waitChart(win, calls),
        table(["call", "calls", "a rank's mean", "most"], rows),
        lazily({}, [note("Every rank")], byRank),
    ];
}

function windowSection(win, position) {
    const name = win.rest ? "All other windows" : win.name || `Unnamed window ${profile.windows.indexOf(win) + 1}`;
    const facts = [
        win.windows > 1 && `${count(win.windows)} windows together`,
        win.flavor !== "several" && `MPI_Win_${win.flavor}`,
        `component ${win.component}`,
        plural(win.ranks.length, "rank"),
        plural(operationsOf(win), "operation"),
    ];
    const summary = [element("b", {}, name), note(facts.filter(Boolean).join(" \u00b7 "))];
    const open = position < WINDOWS_OPEN_AT_FIRST;
    return lazily({className: "window", open}, summary, () => [
        ...win.advice.map((advice) => element("p", {className: "advice"}, advice.text)),
        element("div", {className: "columns"}, element("div", {}, ...heatMap(win)), element("div", {}, ...traffic(win), ...waits(win))),
    ]);
}

const busiestFirst = [...profile.windows].sort((a, b) => operationsOf(b) - operationsOf(a));
const totals = [plural(profile.ranks, "rank"), time(profile.ns), plural(sum(profile.windows.map(operationsOf)), "one-sided operation")];
document.title = `${profile.program}: Oriel profile`;
document.querySelector("main").append(
    element("h1", {}, profile.program),
    note(totals.join(" \u00b7 ")),
    ...(busiestFirst.length ? busiestFirst.map(windowSection) : [element("p", {}, "The program made no windows.")]),
);
