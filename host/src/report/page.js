// Draws the report. All that comes from the input reaches the page as text nodes, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const stepName = (step) => (step === 0 ? "input" : data.steps[step - 1][0]);
const chosenFunction = () => data.functions[byId("functions").selectedIndex];

function make(tag, attributes = {}, text = "") {
  const isSvg = tag.startsWith("svg:");
  const element = isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

const add = (parent, ...description) => parent.appendChild(make(...description));

function drawChart() {
  const chart = byId("chart");
  const [left, top, height] = [44, 10, 170];
  const width = chart.clientWidth - left - 10;
  const kinds = [["instructions", "instructions", "#888"], ["size", "estimated bytes", "#3b82f6"], ["gas", "estimated gas", "#f59e0b"]];
  const series = kinds.slice(0, data.hasEstimates ? 3 : 1).map(([key, label, colour]) => {
    const values = [data.start[key]];
    for (const [, growth] of data.steps) values.push(values.at(-1) + growth[key]);
    return { label, colour, values, shares: values.map((value) => value / Math.max(values[0], 1)) };
  });
  const highest = series.flatMap((it) => it.shares).reduce((a, b) => Math.max(a, b), 1);
  const column = width / (data.steps.length + 1);
  const y = (share) => top + height * (1 - share / highest);

  chart.replaceChildren();
  byId("legend").replaceChildren();
  for (const share of [0, 0.5, 1].map((part) => part * highest)) {
    add(chart, "svg:line", { x1: left, x2: left + width, y1: y(share), y2: y(share) });
    add(chart, "svg:text", { x: left - 6, y: y(share) + 4, "text-anchor": "end" }, `${Math.round(share * 100)}%`);
  }
  for (const { label, colour, values, shares } of series) {
    const points = shares.map((share, step) => `${left + column * step},${y(share)} ${left + column * (step + 1)},${y(share)}`);
    add(chart, "svg:polyline", { points: points.join(" "), stroke: colour });
    add(byId("legend"), "span", { style: `color: ${colour}` }, `${label}: ${values[0]} → ${values.at(-1)}`);
  }
  for (let step = 0; step <= data.steps.length; step++) {
    const x = left + column * step;
    const bar = add(chart, "svg:rect", { x, y: top, width: column, height });
    add(bar, "svg:title", {}, [stepName(step), ...series.map((it) => `${it.label}: ${it.values[step]}`)].join("\n"));
    bar.onclick = () => showVersion(Math.max(0, chosenFunction().versions.findLastIndex((it) => !it.is_quiet && it.step <= step)));
    const label = column > 7 * stepName(step).length ? stepName(step) : step % Math.ceil(30 / column) === 0 ? step : "";
    add(chart, "svg:text", { x: x + column / 2, y: top + height + 14, "text-anchor": "middle" }, label);
  }
}

// The lines of a version as [change, text], those that it dropped included.
function linesOf(versions, index) {
  let lines = [];
  for (const version of versions.slice(0, index + 1)) {
    const old = lines.filter(([change]) => change !== "dropped");
    let at = 0;
    lines = [];
    for (const [kept, dropped, added] of version.patch) {
      for (let count = 0; count < kept + dropped; count++) lines.push([count < kept ? "kept" : "dropped", old[at++][1]]);
      for (const line of added) lines.push([version.step === 0 ? "kept" : "added", line]);
    }
  }
  return lines;
}

function showVersion(index) {
  const { versions } = chosenFunction();
  const { step } = versions[index];
  const signs = { kept: "  ", added: "+ ", dropped: "- " };
  const blocks = [];
  byId("diff").replaceChildren();
  for (const [change, text] of linesOf(versions, index)) {
    const row = add(byId("diff"), "div", { class: change }, signs[change] + text);
    const label = change !== "dropped" && /^\s*(\w+)\(.*\):$/.exec(text);
    if (label) blocks.push({ name: label[1], row, changed: false, targets: [] });
    if (change !== "dropped" && /^\s*c?br /.test(text)) blocks.at(-1).targets = text.match(/\w+(?=\()/g);
    if (change !== "kept" && blocks.length > 0) blocks.at(-1).changed = true;
  }
  const first = byId("diff").querySelector(".added, .dropped");
  scrollDiffTo(first ?? byId("diff").firstChild);
  byId("caption").textContent = step === 0 ? "Input" : `Step ${step}: ${stepName(step)}`;
  byId("versions").querySelectorAll("button").forEach((it) => it.classList.toggle("chosen", it.value === `${index}`));
  byId("chart").querySelectorAll("rect").forEach((it, at) => it.classList.toggle("chosen", at === step));
  const positions = new Map(blocks.map(({ name }, position) => [name, position]));
  drawGraph(blocks, blocks.map(({ targets }) => targets.map((name) => positions.get(name))));
}

function scrollDiffTo(row) {
  byId("diff").scrollTop = row.offsetTop - byId("diff").firstChild.offsetTop - 40;
}

// Puts each block one row below its lowest predecessor, not counting edges that close a loop.
function rowsOf(edges) {
  const order = [];
  const seen = new Set();
  for (let root = 0; root < edges.length; root++) {
    const path = seen.has(root) ? [] : [root];
    while (path.length > 0) {
      seen.add(path.at(-1));
      const next = edges[path.at(-1)].findLast((block) => !seen.has(block));
      if (next === undefined) order.push(path.pop());
      else path.push(next);
    }
  }
  const depth = edges.map(() => 0);
  const placed = new Set();
  const rows = [];
  for (const block of order.reverse()) {
    placed.add(block);
    (rows[depth[block]] ??= []).push(block);
    for (const next of edges[block]) if (!placed.has(next)) depth[next] = Math.max(depth[next], depth[block] + 1);
  }
  return rows;
}

function drawGraph(blocks, edges) {
  const [boxWidth, boxHeight, across, down, margin] = [120, 24, 140, 58, 70];
  const rows = rowsOf(edges);
  const width = across * rows.reduce((widest, row) => Math.max(widest, row.length), 1) + 2 * margin;
  const graph = make("svg:svg", { width, height: down * rows.length + 20 });
  const places = [];
  rows.forEach((row, depth) =>
    row.forEach((block, at) => (places[block] = { x: width / 2 + across * (at - (row.length - 1) / 2), y: 16 + down * depth, depth })),
  );
  edges.forEach((targets, block) =>
    targets.forEach((target, slot) => {
      const [from, to] = [places[block], places[target]];
      // An edge that skips rows goes round on the right, and one that goes back on the left.
      const side = to.depth > from.depth ? boxWidth / 2 : -boxWidth / 2;
      const bend = side + Math.sign(side) * Math.min(margin, 24 + 8 * Math.abs(to.depth - from.depth));
      const [start, end] = [from.y + boxHeight - 6, to.y + 6];
      const d = to.depth === from.depth + 1
        ? `M${from.x} ${from.y + boxHeight}L${to.x} ${to.y}`
        : `M${from.x + side} ${start}C${from.x + bend} ${start} ${to.x + bend} ${end} ${to.x + side} ${end}`;
      add(graph, "svg:path", { d, class: slot === 1 ? "edge otherwise" : "edge" });
    }),
  );
  places.forEach(({ x, y }, block) => {
    const { name, row, changed } = blocks[block];
    const node = add(graph, "svg:g", { class: changed ? "changed" : "" });
    add(node, "svg:title", {}, name);
    add(node, "svg:rect", { x: x - boxWidth / 2, y, width: boxWidth, height: boxHeight, rx: 4 });
    add(node, "svg:text", { x, y: y + 16, "text-anchor": "middle" }, name.length > 15 ? `…${name.slice(-14)}` : name);
    node.onclick = () => scrollDiffTo(row);
  });
  byId("graph").replaceChildren(graph);
}

function showFunction() {
  const { versions } = chosenFunction();
  byId("versions").replaceChildren();
  versions.forEach(({ step, patch, is_quiet }, index) => {
    if (is_quiet) return;
    const button = add(byId("versions"), "button", { value: index }, `${step}. ${stepName(step)}`);
    const [added, dropped] = patch.reduce(([a, d], [, lost, lines]) => [a + lines.length, d + lost], [0, 0]);
    add(button, "small", {}, step === 0 ? `${added} lines` : `+${added} −${dropped}`);
    button.onclick = () => showVersion(index);
  });
  showVersion(Math.max(0, versions.findIndex((it) => !it.is_quiet && it.step > 0)));
}

byId("pipeline").textContent = data.pipeline;
for (const { name, versions } of data.functions) {
  add(byId("functions"), "option", {}, versions.at(-1).patch.every(([kept, , added]) => kept + added.length === 0) ? `${name} (removed)` : name);
}
byId("functions").onchange = showFunction;
window.onresize = drawChart;
drawChart();
if (data.functions.length > 0) showFunction();
