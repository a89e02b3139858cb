"use strict";
// Users' text only ever becomes text nodes, or passes through `plain` on its way to plotly.
const data = JSON.parse(document.getElementById("data").textContent);
const COLOURS = ["#1f5fa8", "#e08214", "#2a9d78", "#b2477f", "#7158b8", "#7b8794", "#a6761d"];
const byId = (id) => document.getElementById(id);
const languages = [...new Set(data.runs.map((run) => run.language))];
const colour = (language) => COLOURS[languages.indexOf(language) % COLOURS.length];
const plain = (text) => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const lead = (run) => (run.summary.spaces ? "wer" : "cer");
const leadTitle = (runs) => [...new Set(runs.map((run) => lead(run).toUpperCase()))].join(" or ") + " %";

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function download(name, columns, rows) {
  // A spreadsheet would run a cell that starts like a formula.
  const cell = (value) =>
    typeof value === "string" ? `"${value.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"` : (value ?? "");
  const fields = columns.flatMap((column) => column.fields ?? [column]);
  const lines = [fields.map((field) => field.title), ...rows.map((row) => fields.map((field) => field.value(row)))];
  const text = "\ufeff" + lines.map((line) => line.map(cell).join(",")).join("\r\n") + "\r\n";
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: `${name}.csv` }).click();
}

const column = (title, key, digits) => ({ title, digits, value: typeof key === "function" ? key : (row) => row[key] });

function table(id, columns, rows, sorted = null, direction = 1) {
  if (sorted) {
    const order = (a, b) => (a == null) - (b == null) || direction * (typeof a === "string" ? a.localeCompare(b) : a - b);
    rows = [...rows].sort((a, b) => order(sorted.value(a), sorted.value(b)));
  }
  const kind = (own) => own.className ?? (own.digits === undefined ? "" : "number");
  const headings = columns.map((own) => {
    const onclick = () => table(id, columns, rows, own, own === sorted ? -direction : 1);
    const ariaSort = own === sorted ? (direction > 0 ? "ascending" : "descending") : null;
    return element("th", { className: kind(own), onclick, ariaSort }, own.title);
  });
  const cell = (own, row) => {
    const value = own.value(row);
    const shown = value == null ? ["–"] : own.show?.(row) ?? [own.digits === undefined ? value : value.toFixed(own.digits)];
    return element("td", { className: kind(own), dir: own.digits === undefined ? "auto" : "ltr" }, ...shown);
  };
  const body = rows.map((row) => element("tr", {}, ...columns.map((own) => cell(own, row))));
  const grid = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...body));
  const button = element("button", { onclick: () => download(id, columns, rows) }, "Download CSV");
  byId(id).replaceChildren(element("div", { className: "scroll" }, grid), button);
}

function chart(id, traces, xaxis, yaxis, extra = {}) {
  const axis = { gridcolor: "#eceef1", zeroline: false, automargin: true };
  const layout = {
    margin: { l: 45, r: 10, t: 10, b: 40 },
    font: { family: "system-ui, sans-serif", size: 12, color: "#1c2430" },
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
    showlegend: traces.length <= 8,
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, rangemode: "tozero", ...yaxis },
    ...extra,
  };
  const buttons = [["toImage", "resetScale2d"]];
  Plotly.react(id, traces, layout, { responsive: true, displaylogo: false, modeBarButtons: buttons, toImageButtonOptions: { format: "svg" } });
}

const titled = (text) => ({ title: { text } });

function rateColumn(rate) {
  const bound = (side) => (run) => run.summary?.intervals[rate][side];
  const own = column(rate.toUpperCase(), rate, 1);
  const range = (run) => element("small", {}, ` ${bound(0)(run).toFixed(1)}–${bound(1)(run).toFixed(1)}`);
  const fields = [own, column(`${own.title} low`, bound(0)), column(`${own.title} high`, bound(1))];
  return { ...own, fields, show: (run) => [element("b", {}, run[rate].toFixed(1)), range(run)] };
}

function showStages(runs) {
  const stages = {
    "fine-tuned": (run) => (run.before ?? run.summary).greedy[lead(run)],
    "+ language model": (run) => (run.before ?? run.summary)[lead(run)],
    "+ self-training": (run) => (run.before ? run[lead(run)] : null),
  };
  const bars = Object.entries(stages).map(([name, value], index) => ({
    type: "bar", name, x: runs.map((run) => plain(run.run)), y: runs.map(value),
    texttemplate: "%{y:.1f}", marker: { color: ["#a9b8c9", "#1f5fa8", "#2a9d78"][index] },
  }));
  chart("stages", bars.filter((bar) => bar.y.some((value) => value != null)), { type: "category", showgrid: false }, titled(leadTitle(runs)));
}

function showHours(runs) {
  const curves = Map.groupBy(runs.filter((run) => run.command === "train"), (run) => `${run.language}, ${run.units}`);
  const traces = [...curves].map(([name, points]) => {
    points.sort((a, b) => a.hours - b.hours);
    const reach = (side) => points.map((run) => Math.abs(run.summary.intervals[lead(run)][side] - run[lead(run)]));
    return {
      name: plain(name), x: points.map((run) => run.hours), y: points.map((run) => run[lead(run)]),
      text: points.map((run) => plain(run.run)), mode: "lines+markers",
      line: { color: colour(points[0].language), dash: { phones: "dot", pieces: "dash" }[points[0].units] },
      error_y: { array: reach(1), arrayminus: reach(0), thickness: 1 },
    };
  });
  const tickvals = [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000];
  const decades = runs.map((run) => Math.log10(run.hours));
  const range = [Math.min(...decades) - 0.35, Math.max(...decades) + 0.35];
  chart("hours", traces, { type: "log", tickvals, range, ...titled("hours") }, titled(leadTitle(runs)));
}

function showTraining(runs) {
  const traces = runs.map((run) => ({
    name: plain(run.run), x: run.history.map((point) => point.seconds / 60), y: run.history.map((point) => point.cer),
    mode: "lines+markers", line: { color: colour(run.language), dash: run.command === "train" ? "solid" : "dot" },
  }));
  chart("training", traces, { rangemode: "tozero", ...titled("minutes") }, titled("greedy dev CER %"));
  const rounds = runs.flatMap((run) => run.rounds.map((round) => ({ run: run.run, ...round })));
  byId("rounds").parentElement.hidden = !rounds.length;
  const confidence = (round) =>
    sum(round.confidence_histogram.map((count, bin) => (count * (bin + 0.5)) / 10)) / sum(round.confidence_histogram);
  table("rounds", [
    column("Run", "run"), column("Round", "round", 0), column("Hours kept", "hours_kept", 2),
    column("Mean confidence", confidence, 2), column("Dev CER", "cer", 1), column("Dev WER", "wer", 1),
  ], rounds);
}

function showSounds(runs) {
  const heard = runs.filter((run) => run.sounds.length);
  const missed = (sounds) => sum(sounds.map((sound) => sound.count * sound.missed)) / sum(sounds.map((sound) => sound.count));
  const bars = [["shared with English", true, "#a9b8c9"], ["new", false, "#1f5fa8"]].map(([name, english, color]) => ({
    type: "bar", name, marker: { color }, texttemplate: "%{y:.1f}", x: heard.map((run) => plain(run.run)),
    y: heard.map((run) => missed(run.sounds.filter((sound) => sound.english === english))),
  }));
  chart("shared", bars, { type: "category", showgrid: false }, titled("phones missed %"));
  const inventories = new Map(heard.map((run) => [run.language, run.sounds]));
  const chip = (sound) => element("span", {
    className: sound.english ? "phone" : "phone new", title: `${sound.count} times, ${sound.missed.toFixed(0)}% missed`,
  }, sound.phone);
  byId("phones").replaceChildren(...[...inventories].map(([language, sounds]) =>
    element("div", { className: "inventory" }, element("b", {}, language), ...sounds.map(chip))));
  const sets = [...inventories].map(([name, sounds]) => ({ name, phones: new Set(sounds.map((sound) => sound.phone.replace(/[ːˈˌ]/g, ""))) }));
  const share = (other) => (row) => (100 * [...row.phones].filter((phone) => other.phones.has(phone)).length) / row.phones.size;
  const others = [{ name: "English", phones: new Set(data.english) }, ...sets];
  table("overlap", [column("% of its phones", "name"), ...others.map((other) => column(`in ${other.name}`, share(other), 0))], sets);
}

function showUtterances(run) {
  const separator = run?.summary.spaces ? " " : "";
  const text = (side) => (row) => row.pairs.map((pair) => pair[side]).filter(Boolean).join(separator);
  const line = (row, side, tag) => element("div", { dir: "auto" }, ...row.pairs.filter((pair) => pair[side]).flatMap((pair) =>
    [pair[0] === pair[1] ? pair[side] : element(tag, {}, pair[side]), separator]));
  const media = (row) => row.audio
    ? [element("img", { src: row.spectrogram, alt: "Spectrogram" }), element("audio", { src: row.audio, controls: true })] : [];
  const texts = {
    ...column("Reference, and what was heard", text(0)), className: "text",
    fields: [column("Reference", text(0)), column("Hypothesis", text(1))],
    show: (row) => [line(row, 0, "del"), line(row, 1, "ins"), ...media(row)],
  };
  const wanted = byId("find").value.toLowerCase();
  const all = run?.utterances ?? [];
  const rows = all.filter((row) => [row.id, row.speaker, text(0)(row), text(1)(row)].join(" ").toLowerCase().includes(wanted));
  byId("browsed").textContent = run ? `The worst ${all.length} of ${run.summary.utterances}.` : "";
  table("utterances", [column("CER", "cer", 0), texts, column("Id", "id"), column("Speaker", (row) => row.speaker.slice(0, 16))], rows);
}

function showRun() {
  const run = data.runs.find((own) => own.run === byId("chosen").value);
  const visible = (key) => (row) => ({ "": "∅", " ": "␣" })[row[key]] ?? row[key];
  const pairs = Object.entries(run?.summary.confusions ?? {}).reverse().flatMap(([level, rows]) => rows.map((row) => ({ level, ...row })));
  table("confusions", [column("Of", "level"), column("Written", visible("reference")), column("Heard", visible("hypothesis")), column("Count", "count", 0)], pairs);
  const groups = [["by_vocabulary", " words"], ["by_length", ""], ["by_speaker", ""]].flatMap(([key, suffix]) =>
    Object.entries(run?.summary[key] ?? {}).map(([name, rates]) => ({ name: (name || "no speaker").slice(0, 24) + suffix, ...rates })));
  table("groups", [
    column("Group", "name"), column("Count", (row) => row.utterances ?? row.count, 0),
    column("WER", (row) => row.wer ?? row.missed, 1), column("CER", "cer", 1),
  ], groups);
  showUtterances(run);
}

function show() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const runs = data.runs.filter((run) => words.every((word) => [run.run, run.language, run.units, run.source].join(" ").toLowerCase().includes(word)));
  const scored = runs.filter((run) => run.summary);
  byId("subtitle").textContent = `${runs.length} of ${data.runs.length} runs, scored on ${data.split}`;
  table("runs", [
    column("Run", "run"), rateColumn("wer"), rateColumn("cer"), rateColumn("ser"), column("PER", "per", 1),
    column("Language", "language"), column("Hours", "hours", 2), column("Unseen words", "unseen_words", 1),
    column("Units", "units"), column("Source model", "source"),
  ], runs);
  showStages(scored);
  showHours(scored);
  showTraining(runs);
  showSounds(scored);
  byId("chosen").replaceChildren(...scored.map((run) => element("option", { value: run.run }, run.run)));
  showRun();
}

byId("filter").oninput = show;
byId("chosen").onchange = byId("find").oninput = showRun;
show();
