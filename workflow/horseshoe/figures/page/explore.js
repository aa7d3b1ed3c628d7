// Draws the summary page's charts, and reacts to pointing, choosing and switching conditions.
// runs.py describes `data`, and charts.py the datasets that each chart reads. All text goes into
// the page as text nodes, so none of it is read as HTML.
"use strict";

const INK = "#111", GREY = "#ccc";
const SHAPES = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross"];
const GLYPHS = ["●", "■", "◆", "▲", "▼", "✚"]; // the same shapes, as text
const CROSS = "M-1,-.7L-.7,-1L0,-.3L.7,-1L1,-.7L.3,0L1,.7L.7,1L0,.3L-.7,1L-1,.7L-.3,0Z";
const ROW_HEIGHT = 50; // of a condition or an evaluation set, in pixels
// Other runs are added to a panel of curves until it has this many points.
const POINTS_IN_FIRST_PANEL = 10000, POINTS_IN_PANEL = 3000;
// Vega would warn of each dataset that is empty, so only errors (level 1) are logged.
const EMBEDDING = { renderer: "svg", actions: false, tooltip: false, defaultStyle: false, logLevel: 1 };

let data, chosen, isOn, drawing = Promise.resolve();
const charts = [];

const byId = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const conditionOf = (run) => data.conditions[run.condition];
const titleOf = (run) => [conditionOf(run).label, run.name].filter(Boolean).join(", ");
const shownRuns = () => data.runs.filter((run) => isOn[run.condition]);
const siblings = () => data.runs.filter((r) => r.condition === chosen.condition && r !== chosen);
const rowY = (index) => (index + 1) * ROW_HEIGHT - 15;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function factList(run) {
  const pairs = run.facts.map(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
  return element("dl", {}, ...pairs.flat());
}

async function unpack(id) {
  const text = atob(byId(id).textContent), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// What each chart shows. Each function returns its datasets by name, and its height.

function mark(run) {
  const { colour, shape } = conditionOf(run);
  return {
    id: run.id, accuracy: run.accuracy, variation: run.variation, colour,
    shape: run.learned ? SHAPES[shape % SHAPES.length] : CROSS,
    text: [titleOf(run), ...run.facts.map((fact) => fact.join(": "))].join("; "),
  };
}

function horseshoe() {
  const runs = shownRuns().map(mark);
  return {
    height: Math.min(380, 0.75 * byId("horseshoe").clientWidth),
    runs,
    chosen: runs.filter((run) => run.id === chosen?.id).map((run) => ({ ...run })),
    trend: isOn.every(Boolean) ? data.trend.map((point) => ({ ...point })) : [],
    stable: data.stable === null ? [] : [{ variation: data.stable }],
  };
}

function seeds() {
  const on = data.conditions.filter((_, index) => isOn[index]);
  // Steps of the golden ratio spread any number of runs evenly across their row.
  const runs = shownRuns().map((run) => ({
    ...mark(run), y: rowY(on.indexOf(conditionOf(run))) + 18 * (((run.id * 0.618) % 1) - 0.5),
  }));
  return {
    height: on.length * ROW_HEIGHT,
    runs,
    chosen: runs.filter((run) => run.id === chosen?.id).map((run) => ({ ...run })),
    rows: on.map(({ label, medians }, index) => ({ label, ...medians, y: rowY(index) })),
  };
}

function sets() {
  const scored = [...data.sets.keys()].filter((set) => chosen && chosen.sets[set] !== null);
  const others = chosen ? siblings() : [];
  return {
    height: scored.length * ROW_HEIGHT,
    rows: scored.map((set, row) => ({
      label: `${data.sets[set]}: ${percent(chosen.sets[set])}`,
      accuracy: chosen.sets[set], colour: conditionOf(chosen).colour, y: rowY(row),
    })),
    others: scored.flatMap((set, row) =>
      others.map((run) => ({ id: run.id, accuracy: run.sets[set], y: rowY(row) }))),
  };
}

function curves(panel, caption) {
  const isFirst = panel === data.panels[0];
  const points = ([steps, values], more) =>
    values.map((value, n) => ({ step: data.steps[steps][n], value, ...more }));
  const own = chosen && panel.series[chosen.id] ? points(panel.series[chosen.id][0], { colour: INK }) : [];
  const rest = isFirst ? shownRuns().filter((run) => run.condition !== chosen.condition) : [];
  const candidates = (chosen ? [...siblings(), ...rest] : []).filter((run) => panel.series[run.id]);
  const lines = [];
  let room = isFirst ? POINTS_IN_FIRST_PANEL : POINTS_IN_PANEL;
  for (const run of candidates) {
    if (room <= 0) break;
    const colour = run.condition === chosen.condition ? conditionOf(run).colour : GREY;
    lines.push(points(panel.series[run.id][0], { id: run.id, line: run.id, colour }));
    room -= lines.at(-1).length;
  }
  const some = lines.length < candidates.length ? ` (with ${lines.length} of ${candidates.length} others)` : "";
  caption.textContent = panel.title + some;
  const copies = (isFirst && chosen && data.copies[chosen.id]) || [];
  return {
    height: isFirst ? 200 : 160,
    others: lines.reverse().flat(), // its own condition goes on top
    copies: copies.flatMap((series, line) => points(series, { line, colour: INK })),
    chosen: own,
    end: own.slice(-1).map((point) => ({ ...point })),
  };
}

function showMistakes() {
  const { rivals, rows } = data.mistakes, own = (chosen && rows[chosen.id]) || [];
  const note = (text) => (text ? [element("small", {}, text)] : []);
  const headings = ["Input", "Its answer", "Right answer", ...rivals.map((name) => `Rival: ${name}`)];
  const lines = own.map((row) => {
    const [set, construction, subtype, source, target, answer, output, right, ...others] = row;
    const cells = [
      [source || target, ...note([...new Set([set, construction, subtype])].filter(Boolean).join(", "))],
      [answer ? element("b", {}, answer) : element("i", {}, "not stored"), ...note(output !== answer && output)],
      [right, ...note(source && target !== right && target)],
      ...others.map((text) => [text && text === answer ? element("mark", {}, text) : text]),
    ].map((parts) => element("td", {}, element("div", {}, ...parts)));
    cells.forEach((cell, n) => (cell.dataset.heading = headings[n]));
    return element("tr", {}, ...cells);
  });
  const head = element("tr", {}, ...headings.map((text) => element("th", {}, text)));
  const isPerfect = chosen && chosen.sets.every((accuracy) => accuracy === null || accuracy === 1);
  const none = isPerfect && chosen.accuracy !== null ? "It gave no wrong answer." : "None are stored for this run.";
  byId("mistakes").replaceChildren(
    own.length
      ? element("table", {}, element("thead", {}, head), element("tbody", {}, ...lines))
      : element("p", {}, none),
  );
}

// Drawing, and reacting to the reader.

async function embed(container, spec) {
  const { view } = await vegaEmbed(container, spec, EMBEDDING);
  const runAt = (item) => data.runs[item?.datum?.id];
  view.addEventListener("pointermove", (event, item) => point(event, runAt(item)));
  container.addEventListener("pointerleave", () => point());
  view.addEventListener("click", async (_, item) => {
    if (!runAt(item)) return;
    await choose(runAt(item));
    if (container.closest("#seeds")) byId("chosen").scrollIntoView({ behavior: "smooth" });
  });
  await new Promise((resume) => setTimeout(resume)); // The browser shows it before the next is made.
  return view;
}

function point(event, run) {
  const tip = byId("tooltip");
  tip.hidden = !run || event.pointerType === "touch";
  if (tip.hidden) return;
  tip.replaceChildren(element("b", {}, titleOf(run)), factList(run));
  const fit = (at, size, room) => Math.max(at + 14 + size < room ? at + 14 : at - 14 - size, 0);
  tip.style.left = `${fit(event.clientX, tip.offsetWidth, innerWidth)}px`;
  tip.style.top = `${fit(event.clientY, tip.offsetHeight, innerHeight)}px`;
}

async function drawChart(chart) {
  const { height, ...datasets } = chart.contents(), width = chart.container.clientWidth;
  if (chart.view) {
    for (const [name, rows] of Object.entries(datasets)) chart.view.data(name, rows);
    await chart.view.width(width).height(height).resize().runAsync();
  } else {
    chart.view = await embed(chart.container, { ...data.specs[chart.spec], width, height, datasets });
  }
}

// Draws the charts from the top down, after any drawing that is under way.
function draw() {
  for (const chart of charts) drawing = drawing.then(() => drawChart(chart));
  return drawing;
}

async function choose(run) {
  chosen = run;
  byId("run").value = run?.id;
  byId("facts").replaceChildren(run ? factList(run) : "No condition is switched on.");
  byId("folder").textContent = run?.folder ?? "";
  showMistakes();
  await draw();
}

// Lists the runs that are switched on. If the chosen one is not among them, this chooses the run
// that swung most.
async function switchConditions() {
  isOn = data.conditions.map((_, index) => byId(`condition-${index}`).checked);
  const runs = shownRuns();
  byId("run").replaceChildren(...runs.map((run) => new Option(titleOf(run), run.id)));
  const swing = (run) => Number(run.learned) + (run.variation ?? 0);
  await choose(runs.includes(chosen) ? chosen : runs.sort((a, b) => swing(b) - swing(a))[0]);
}

function addSwitches() {
  const boxes = data.conditions.map((_, index) =>
    element("input", { type: "checkbox", id: `condition-${index}`, checked: true, onchange: switchConditions }));
  const labels = data.conditions.map(({ label, colour, shape }, index) => {
    const glyph = element("span", { ariaHidden: "true" }, GLYPHS[shape % GLYPHS.length]);
    glyph.style.color = colour;
    return element("label", {}, boxes[index], glyph, label);
  });
  const buttons = Object.entries({ All: true, None: false }).map(([text, checked]) => {
    const onclick = () => {
      boxes.forEach((box) => (box.checked = checked));
      switchConditions();
    };
    return element("button", { type: "button", onclick }, text);
  });
  byId("switches").append(...labels, ...buttons);
  byId("switches").hidden = boxes.length < 2;
}

async function start() {
  const [library, json] = await Promise.all([unpack("library"), unpack("data")]);
  document.head.append(element("script", {}, library));
  data = JSON.parse(json);
  addSwitches();
  const addChart = (container, spec, contents) => charts.push({ container, spec, contents });
  addChart(byId("horseshoe"), "horseshoe", horseshoe);
  data.panels.forEach((panel, index) => {
    const caption = element("h3", {}), container = element("div", { className: "chart" });
    byId(index ? "curves" : "first-curve").append(element("div", {}, caption, container));
    addChart(container, panel.percent ? "shares" : "values", () => curves(panel, caption));
  });
  addChart(byId("sets"), "sets", sets);
  addChart(byId("accuracy"), "accuracy", seeds);
  addChart(byId("variation"), "variation", seeds);
  const applies = {
    trend: data.trend.length, stable: data.stable !== null, thinned: data.thinned,
    copies: Object.keys(data.copies).length, crosses: data.runs.some((run) => !run.learned),
    unplaced: data.runs.some((run) => run.accuracy === null || run.variation === null),
    sets: data.sets.length > 1, mistakes: data.runs.some((run) => run.folder),
    rivals: data.mistakes.rivals.length,
  };
  for (const part of document.querySelectorAll("[data-if]")) part.hidden = !applies[part.dataset.if];
  byId("run").onchange = (event) => choose(data.runs[event.target.value]);
  byId("explorer").hidden = false;
  byId("picture").hidden = true;
  await switchConditions();
  let width = innerWidth; // A phone changes the height while it scrolls, which needs no drawing.
  addEventListener("resize", () => {
    if (width !== innerWidth) draw();
    width = innerWidth;
  });
  addEventListener("scroll", () => point());
  byId("explorer").dataset.ready = true;
}

start();
