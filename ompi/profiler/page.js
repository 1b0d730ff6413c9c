// Draws the profile. The program's names reach the page only as text nodes.
"use strict";

const profile = JSON.parse(document.getElementById("profile").textContent);
const WINDOWS_OPEN_AT_FIRST = 3, SITES_SHOWN_AT_FIRST = 12;
const PLOT = 512, LEFT = 52, TOP = 8;
const COLOURS = ["#3a72b8", "#e07b28", "#3f9b6d", "#c2475a", "#8565b5", "#8c6d4f", "#d67bb4", "#6f7782", "#a8a22c", "#2aa9b8"];
const KINDS = {
    computing: ["computing", "#c4ccd6"],
    one_sided: ["one-sided calls", COLOURS[0]],
    messages: ["messages", COLOURS[1]],
    collectives: ["collectives", COLOURS[2]],
    requests: ["waits and tests", COLOURS[3]],
    files: ["files", COLOURS[4]],
    other: ["other MPI calls", COLOURS[5]],
};
const ROUTES = {
    mapped: "loads and stores",
    cross_memory: "cross-memory attach",
    shm: "shared-memory messages",
    tcp: "TCP messages",
    ucx: "UCX messages",
    ucx_rma: "UCX put and get",
    ucx_atomics: "UCX atomics",
    ofi: "libfabric messages",
    ofi_rma: "libfabric put and get",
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
const swatch = (colour) => element("span", {className: "swatch", style: `background: ${colour}`});
const operationsOf = (win) => sum(Object.values(win.operations).map((kind) => kind.count));

function scaled(value, step, units) {
    let unit = 0;
    for (; value >= step && unit < units.length - 1; unit++) value /= step;
    return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${units[unit]}`;
}
const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const time = (ns) => scaled(ns, 1000, ["ns", "\u00b5s", "ms", "s"]);
const percent = (share) => share < 0.001 ? "under 0.1%" : `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
const allRanksNs = sum(profile.time.flatMap(Object.values));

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

function moves(win) {
    const all = win.moved_bytes + sum(win.unmoved.map((part) => part.bytes));
    if (!all) return [];
    const rows = [["moved into shared memory", win.moved_bytes], ...win.unmoved.map((part) => [`stayed, because ${part.because}`, part.bytes])];
    return [
        heading("The program's own memory"),
        table(["of all ranks", "bytes", ""], rows.map(([what, bytes]) => [what, size(bytes), bar(bytes / all)])),
    ];
}

const spentBy = (row) => ({operations: {ns: row.operating_ns}, "making it": {ns: row.making_ns}, ...row.synchronization});
const waitOf = (row, call) => spentBy(row)[call]?.ns ?? 0;
const timeOf = (win) => sum(win.ranks.flatMap((row) => Object.values(spentBy(row)).map((spent) => spent.ns)));

// A column for each rank, and in it a layer for each of `parts`: a name, a colour and a time for each rank.
function stackedChart(label, height, ranks, parts) {
    const side = PLOT / ranks.length, gap = side >= 6 ? side / 8 : 0;
    const most = greatest(ranks.map((_, i) => sum(parts.map((part) => part.ns[i])))) || 1;
    const {pen, nodes} = chart(label, height, 18, (x) => {
        const i = Math.floor(x * ranks.length), spent = parts.filter((part) => part.ns[i]);
        return `rank ${ranks[i]}: ${spent.map((part) => `${part.name} ${time(part.ns[i])}`).join(", ")}`;
    });
    ranks.forEach((_, i) => {
        let top = height;
        for (const part of parts) {
            pen.fillStyle = part.colour;
            pen.fillRect(i * side + gap, top -= height * part.ns[i] / most, side - 2 * gap, height * part.ns[i] / most);
        }
    });
    for (const [rank, at] of ticks(ranks)) write(pen, rank, at, height + 10);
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
    const calls = [...new Set(win.ranks.flatMap((row) => Object.keys(spentBy(row))))];
    calls.sort((a, b) => totalOf(b) - totalOf(a));
    const rows = calls.map((call, c) => {
        const worst = win.ranks.reduce((a, b) => waitOf(b, call) > waitOf(a, call) ? b : a);
        const made = sum(win.ranks.map((row) => spentBy(row)[call]?.calls ?? 0));
        const times = [time(totalOf(call) / win.ranks.length), `${time(waitOf(worst, call))} (rank ${worst.rank})`];
        return [element("span", {}, swatch(COLOURS[c % COLOURS.length]), call), made ? count(made) : "", ...(totalOf(call) ? times : ["none", "none"])];
    });
    const byRank = () => [element("div", {className: "scroll"},
        table(["rank", ...calls], win.ranks.map((row) => [row.rank, ...calls.map((call) => time(waitOf(row, call)))])))];
    return [
        heading("Time in its calls, by rank"),
        ...stackedChart("Time in the window's calls by rank", 110, win.ranks.map((row) => row.rank), calls.map((name, c) =>
            ({name, colour: COLOURS[c % COLOURS.length], ns: win.ranks.map((row) => waitOf(row, name))}))),
        table(["call", "calls", "a rank's mean", "most"], rows),
        lazily({}, [note("Every rank")], byRank),
    ];
}

const nameOf = (win) => win.rest ? "All other windows" : win.name || `Made at ${win.made_at}`;

function windowSection(win, position) {
    const share = timeOf(win) / allRanksNs;
    const facts = [
        `${percent(share)} of the time`,
        win.name && `made at ${win.made_at}`,
        win.windows > 1 && `${count(win.windows)} windows together`,
        win.flavor !== "several" && `MPI_Win_${win.flavor}`,
        `component ${win.component}`,
        plural(win.ranks.length, "rank"),
        plural(operationsOf(win), "operation"),
    ];
    const summary = [element("b", {}, nameOf(win)), note(facts.filter(Boolean).join(" \u00b7 "))];
    const open = position === 0 || (position < WINDOWS_OPEN_AT_FIRST && share >= 0.01);
    return lazily({className: "window", open}, summary, () => [
        element("div", {className: "columns"}, element("div", {}, ...heatMap(win)), element("div", {}, ...traffic(win), ...moves(win), ...waits(win))),
    ]);
}

const section = (title, ...content) => element("section", {}, element("h2", {}, title), ...content);

function wholeJob() {
    const parts = Object.entries(KINDS)
        .map(([kind, [name, colour]]) => ({name, colour, ns: profile.time.map((rank) => rank[kind] ?? 0)}))
        .filter((part) => sum(part.ns));
    const rows = parts.map((part) => {
        const most = greatest(part.ns);
        return [element("span", {}, swatch(part.colour), part.name), percent(sum(part.ns) / allRanksNs),
            time(sum(part.ns) / profile.ranks), `${time(most)} (rank ${part.ns.indexOf(most)})`];
    });
    return section("Where each rank's time went", element("div", {className: "columns"},
        element("div", {}, ...stackedChart("Computing and MPI by rank", 150, profile.time.map((_, rank) => rank), parts)),
        element("div", {}, table(["", "share", "a rank's mean", "most"], rows))));
}

function advice() {
    if (!profile.advice.length) return [];
    return [section("What could be saved", ...profile.advice.map((piece) => element("p", {className: "advice"},
        element("b", {}, `Up to ${time(piece.saves_ns)} (${percent(piece.saves_ns / profile.ns)}). `),
        ..."window" in piece ? [element("bdi", {}, nameOf(profile.windows[piece.window])), ": "] : [], piece.text)))];
}

function siteRow(site) {
    const stacks = () => site.stacks.map((stack) => element("pre", {},
        `${time(stack.ns / profile.ranks)} a rank, in ${plural(stack.calls, "call")}\n  ${stack.places.join("\n  ")}`));
    const where = [swatch(KINDS[site.kind][1]), site.call, note(` at ${site.location}${site.function && ` in ${site.function}`}`)];
    return [lazily({}, where, stacks), count(site.calls), time(site.ns / profile.ranks),
        `${time(site.most_ns)} (rank ${site.most_rank})`, percent(site.ns / allRanksNs), bar(site.ns / profile.sites[0].ns)];
}

function sites() {
    const tableOf = (some) => table(["call, and its stacks", "calls", "a rank's mean", "most", "share", ""], some.map(siteRow));
    const rest = profile.sites.slice(SITES_SHOWN_AT_FIRST);
    const node = section("The costliest calls", tableOf(profile.sites.slice(0, SITES_SHOWN_AT_FIRST)),
        ...rest.length ? [lazily({}, [note(`${rest.length} more`)], () => [tableOf(rest)])] : []);
    node.className = "sites";
    return node;
}

const costliestFirst = [...profile.windows].sort((a, b) => timeOf(b) - timeOf(a));
const inMpi = 1 - sum(profile.time.map((rank) => rank.computing)) / allRanksNs;
const totals = [plural(profile.ranks, "rank"), time(profile.ns), `${percent(inMpi)} in MPI`,
    plural(sum(profile.windows.map(operationsOf)), "one-sided operation")];
document.title = `${profile.program}: Oriel profile`;
document.querySelector("main").append(
    element("h1", {}, profile.program),
    note(totals.join(" \u00b7 ")),
    wholeJob(),
    sites(),
    ...advice(),
    ...(costliestFirst.length ? costliestFirst.map(windowSection) : [element("p", {}, "The program made no windows.")]),
);
