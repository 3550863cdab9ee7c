// Draws the page's charts with Plotly, and lets its tables be sorted and searched.
// Users' text goes in through textContent, or has been escaped for Plotly by `traces.literal`.
"use strict";

const PAGE_OF_ROWS = 15;
const MOST_RINGS = 200; // around the samples that a search finds
const WIDEST_TO_SQUEEZE = 600; // On a phone, a wider chart scrolls.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function unpacked(holder) {
  const bytes = () => Uint8Array.from(atob(holder.dataset.packed), (each) => each.charCodeAt(0));
  const stream = () => new Blob([bytes()]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (holder.unpacking ??= new Response(stream()).json());
}

function save(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
}

// Charts

function layoutOf(chart) {
  const axis = (own) => ({
    automargin: true, showgrid: false, zeroline: false, showline: true, linecolor: "#999",
    ticks: "outside", ticklen: 3, tickfont: { size: 10 }, ...own, title: { standoff: 6, ...own.title },
  });
  return {
    ...chart.layout,
    xaxis: axis(chart.layout.xaxis),
    yaxis: axis(chart.layout.yaxis),
    title: { ...chart.layout.title, font: { size: 11, color: "#555" }, x: 0.99, xanchor: "right" },
    font: { family: "system-ui, Arial, sans-serif", size: 11, color: "#1a1a1a" },
    margin: { l: 8, r: 22, t: 24, b: 8 },
    legend: { orientation: "h", xref: "container", x: 0, yref: "container", y: 0, yanchor: "bottom", itemsizing: "constant", maxheight: 1, ...chart.layout.legend },
    showlegend: chart.data.some((trace) => trace.showlegend),
    barmode: "overlay",
    hovermode: "closest",
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // A finger scrolls.
  };
}

function withTips(trace) {
  if (!trace.meta) return trace;
  const { rows, columns, values } = trace.meta;
  const tips = values.map((row, i) => row.map((value, j) => `${rows[i]}<br>${columns[j]}<br>${value}`));
  return { ...trace, hovertext: tips };
}

const widest = (texts) => 6.5 * Math.max(0, ...texts.map((text) => text.length)); // in pixels

async function show(figure, chart) {
  const plot = figure.querySelector(".plot");
  const labels = chart.data.some((trace) => trace.colorbar || trace.marker?.colorbar) && chart.layout.yaxis.ticktext;
  const least = chart.width > WIDEST_TO_SQUEEZE ? 0.75 * chart.width : labels ? 260 + widest(labels) : 0;
  Object.assign(plot.style, { minWidth: `${least}px`, maxWidth: `${1.6 * chart.width}px` });
  figure.querySelector(".wide").hidden = plot.clientWidth <= figure.clientWidth;
  const names = chart.data.filter((trace) => trace.showlegend).map((trace) => trace.name);
  const legendRows = Math.ceil(names.length / Math.max(Math.floor(plot.clientWidth / (widest(names) + 50)), 1));
  const layout = { ...structuredClone(layoutOf(chart)), height: chart.layout.height + 20 * legendRows };
  plot.style.height = `${layout.height}px`;
  const config = { displayModeBar: false, responsive: true };
  await Plotly.react(plot, chart.data.map(withTips), layout, config);
  figure.querySelector(".svg").onclick = async () => {
    const address = await Plotly.toImage(plot, { format: "svg", width: plot.clientWidth, height: plot.clientHeight });
    save(`${chart.name}.svg`, "image/svg+xml", decodeURIComponent(address.slice(address.indexOf(",") + 1)));
  };
  figure.querySelector(".tsv").onclick = () => save(`${chart.name}.tsv`, "text/tab-separated-values", chart.tsv);
}

function startChart(figure) {
  const choice = figure.querySelector("select");
  const redraw = async () => show(figure, await unpacked(all("data", figure)[choice?.selectedIndex ?? 0]));
  choice?.addEventListener("change", redraw);
  return redraw();
}

// The map

function mapTraces(map, colouring, [xs, ys]) {
  const where = (test) => [...xs.keys()].filter(test);
  const points = (rows, said, marker, more) => ({
    x: rows.map((k) => xs[k]), y: rows.map((k) => ys[k]), mode: "markers", hoverinfo: "text",
    hovertext: rows.map((k) => `${map.tips[k]}<br>${said(k)}`),
    marker: { size: map.size, opacity: 0.8, ...marker }, showlegend: false, ...more,
  });
  const { values, codes, groups, numbers, tip } = colouring;
  const traces = [];
  if (values) {
    const known = where((k) => values[k] !== null).sort((a, b) => values[a] - values[b]);
    const color = known.map((k) => (colouring.log ? Math.log10(values[k]) : values[k]));
    traces.push(points(where((k) => values[k] === null), () => "no value", { color: "#e3e3e3" }));
    traces.push(points(known, (k) => `${tip}: ${written(values[k])}`, { ...colouring.marker, color }));
  } else {
    const members = groups.map((_, code) => where((k) => codes[k] === code));
    const middle = (rows, places) => rows.map((k) => places[k]).sort((a, b) => a - b)[rows.length >> 1];
    groups.forEach(({ name, color, symbol }, code) => {
      const legend = { name, showlegend: groups.length <= 16 };
      if (members[code].length) traces.push(points(members[code], () => name, { color, symbol }, legend));
    });
    if (numbers.length > 1) {
      const [x, y] = [xs, ys].map((places) => numbers.map((_, code) => middle(members[code], places)));
      const textfont = { size: 13, weight: 700, shadow: "0 0 3px white, 0 0 3px white" };
      traces.push({ x, y, text: numbers, mode: "markers+text", marker: { size: 12, opacity: 0 }, textposition: "top center", textfont, hoverinfo: "skip", showlegend: false });
    }
  }
  const found = sought() ? where((k) => map.ids[k].toLowerCase().includes(sought())) : [];
  const ring = { size: 16, symbol: "circle-open", color: "#000", opacity: 1, line: { width: 2 } };
  return [...traces, points(found.slice(0, MOST_RINGS), () => "found", ring)];
}

async function startMap(figure) {
  const map = await unpacked(figure.querySelector("data"));
  const [colours, ...axes] = all("select", figure);
  const kinds = {};
  map.colourings.forEach(({ kind, title }, k) => {
    kinds[kind] ??= colours.appendChild(element("optgroup", { label: kind }));
    kinds[kind].append(new Option(title, k, false, kind === "Metadata" && title === colours.dataset.first));
  });
  axes.forEach((choice, side) => {
    choice.append(...map.titles.map((_, k) => new Option(`axis ${k + 1}`, k, false, k + 1 === map.axes[side])));
  });
  figure.redraw = () => {
    const colouring = map.colourings[colours.value];
    const [x, y] = axes.map((choice) => ({ title: { text: map.titles[choice.value] } }));
    const cells = colouring.values ?? colouring.codes.map((code) => colouring.groups[code].cell);
    const added = [colouring.heading, ...cells];
    const legend = colouring.kind === "Groups" ? {} : { title: { text: colouring.tip, side: "top" } };
    return show(figure, {
      ...map,
      data: mapTraces(map, colouring, axes.map((choice) => map.places[choice.value])),
      layout: { ...map.layout, legend, xaxis: { ...map.layout.xaxis, ...x }, yaxis: { ...map.layout.yaxis, ...y } },
      tsv: map.tsv.map((line, k) => `${line}\t${added[k] ?? ""}\n`).join(""),
    });
  };
  figure.addEventListener("change", figure.redraw);
  return figure.redraw();
}

// Tables

const collator = new Intl.Collator("en", { numeric: true });
const sought = () => document.querySelector("#find")?.value.trim().toLowerCase() ?? "";

function written(value) {
  if (typeof value !== "number") return String(value ?? "");
  if (value && Math.abs(value) < 1e-4) return value.toExponential(1);
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString("en", digits);
}

function sorted(rows, column, sign) {
  const compare = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));
  const known = rows.filter((row) => row[column] !== null);
  return [...known.sort((a, b) => sign * compare(a[column], b[column])), ...rows.filter((row) => row[column] === null)];
}

async function startListing(view) {
  const { source, column, value } = view.dataset;
  const table = await unpacked(source ? view.closest(".fit").querySelector(`data.${source}`) : view.querySelector("data"));
  const place = table.columns.indexOf(column);
  const own = column ? table.rows.filter((row) => String(row[place]) === value) : table.rows;
  const text = (cell, k) => table.names[table.columns[k]]?.[cell] ?? written(cell);
  const isText = (cell, k) => typeof cell === "string" || table.columns[k] in table.names;
  const body = view.appendChild(element("div", { className: "scroll" }));
  let [order, sign] = [-1, 1];

  view.redraw = (count = PAGE_OF_ROWS) => {
    const words = view.classList.contains("searched") ? sought() : "";
    const matches = (row) => row.some((cell, k) => isText(cell, k) && text(cell, k).toLowerCase().includes(words));
    const exact = (row) => String(row[0]).toLowerCase() === words;
    let rows = words ? own.filter(matches).sort((a, b) => exact(b) - exact(a)) : own;
    rows = order < 0 ? rows : sorted(rows, order, sign);
    const headings = table.columns.map((name, k) => {
      const onclick = () => { [order, sign] = [k, k === order ? -sign : 1]; view.redraw(); };
      const ariaSort = k !== order ? "none" : sign > 0 ? "ascending" : "descending";
      return element("th", { ariaSort }, element("button", { onclick }, name));
    });
    const cell = (each, k) => element("td", { title: text(each, k), className: table.columns[k] === "lineage" ? "lineage" : "" }, text(each, k));
    const lines = rows.slice(0, count).map((row) => element("tr", {}, ...row.map(cell)));
    const more = element("button", { onclick: () => view.redraw(4 * count), hidden: rows.length <= count }, "Show more");
    const tally = !rows.length ? "None." : more.hidden ? "" : `${written(lines.length)} of ${written(rows.length)} `;
    const grid = element("table", { hidden: !rows.length }, element("tr", {}, ...headings), ...lines);
    body.replaceChildren(grid, element("small", {}, tally, more));
  };
  view.redraw();
}

// The page. Nothing is drawn until it is unfolded.

function startVisible() {
  for (const part of all("figure, .listing")) {
    if (part.dataset.state || part.closest("details:not([open])")) continue;
    part.dataset.state = "starting";
    const start = part.matches(".listing") ? startListing : part.matches(".map") ? startMap : startChart;
    start(part).then(() => (part.dataset.state = "ready"));
  }
}

function unfold(target) {
  for (let fold = target; fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

document.querySelector("nav").append(
  ...all(".section").map((each) => element("a", { href: `#${each.id}` }, each.querySelector("h2").textContent)),
);
document.addEventListener("click", ({ target }) => unfold(document.getElementById(target.closest("a")?.hash.slice(1))));
document.addEventListener("toggle", startVisible, true);
document.querySelector("#find")?.addEventListener("input", () => all(".searched, .map").forEach((part) => part.redraw?.()));
unfold(document.getElementById(location.hash.slice(1)));
startVisible();
