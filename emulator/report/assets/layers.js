// The map's traces. A frame has a round, a belief, each sensor's status, and each direction's faults and traffic.

const BLUES = [[0, "#f7fafd"], [0.35, "#cfe3f3"], [0.7, "#6fb0dc"], [1, "#0a5596"]];
const GREENS = [[0, "#f6fbf8"], [0.5, "#a9dcc8"], [1, "#2fa37f"]];
const DECADES = 6; // of probability, in the colour scale
const MOST_NAMES = 40;
const LOSS_BANDS = [
  { name: "no loss", below: Number.MIN_VALUE, color: BLUE, dash: "solid" },
  { name: "under 20% lost", below: 0.2, color: ORANGE, dash: "solid" },
  { name: "20% or more lost", below: Infinity, color: VERMILION, dash: "6px,3px" },
];
const LINK_WIDTHS = 6;

function lines(name, segments, line, more = {}) {
  const along = (key) => segments.flatMap(([a, b]) => [a[key], b[key], null]);
  return { name, mode: "lines", x: along("x"), y: along("y"), line, ...more };
}

function markers(name, points, marker, more = {}) {
  return { name, mode: "markers", x: pluck(points, "x"), y: pluck(points, "y"), marker, ...more };
}

function shading(field, valueOf, [low, high], colorscale, title, ticks) {
  const frame = { thickness: 10, len: 0.7, outlinewidth: 0.5, outlinecolor: GREY, xpad: 6 };
  const colorbar = { title: { text: title, side: "right" }, ...frame, ...ticks };
  if (!field.raster) {
    const order = indices(field.count).sort((g, h) => valueOf(g) - valueOf(h)); // the likeliest on top
    const marker = { symbol: "square", size: field.count > 300 ? 7 : 12, line: { width: 0.5, color: GREY } };
    const colours = { color: order.map(valueOf), cmin: low, cmax: high, colorscale, colorbar };
    return markers("hypothesis", order.map((h) => field.point(h)), { ...marker, ...colours });
  }
  const { left, bottom, cell, columns, rows } = field.raster;
  const edges = (start, count) => indices(count + 1).map((i) => start + i * cell);
  const place = { x: edges(left, columns), y: edges(bottom, rows) };
  return { type: "heatmap", z: field.picture(valueOf), zmin: low, zmax: high, colorscale, colorbar, ...place };
}

function posteriorLayer(field, frame) {
  const level = (h) => Math.max(-frame.belief.codes[h] / field.coding.stepsPerDecade, -DECADES);
  const ticks = { tickvals: [-6, -4, -2, -1, 0], ticktext: ["≤ 10⁻⁶", "10⁻⁴", "0.01", "0.1", "1"] };
  return [shading(field, level, [-DECADES, 0], BLUES, "probability", ticks), ...linkStates(field, frame)];
}

function holdersLayer(field, frame) {
  const most = greatest(field.holderCounts), ticks = { dtick: Math.ceil(most / 6) };
  const shaded = shading(field, (h) => field.holderCounts[h], [0, most], GREENS, "holders", ticks);
  return [shaded, ...linkStates(field, frame)];
}

function trafficLayer(field, frame) {
  const totals = field.links.map((link) => linkTraffic(link, frame.traffic));
  const most = greatest(pluck(totals, "bytes")) || 1, scale = field.sensors.length > 100 ? 0.7 : 1.2;
  const groups = LOSS_BANDS.map(() => indices(LINK_WIDTHS).map(() => []));
  totals.forEach(({ bytes, loss }, i) => {
    const band = LOSS_BANDS.findIndex(({ below }) => loss < below);
    groups[band][Math.round((bytes / most) * (LINK_WIDTHS - 1))].push(field.ends(field.links[i]));
  });
  return LOSS_BANDS.flatMap(({ name, color, dash }, band) => {
    const first = groups[band].findIndex((segments) => segments.length);
    return groups[band].map((segments, step) =>
      lines(name, segments, { color, dash, width: scale * (step + 0.8) }, { legendgroup: name, showlegend: step === first }));
  });
}

function linkStates(field, frame) {
  const state = (link) => (isCut(link, frame) ? "cut" : linkFaults(link, frame).length ? "degraded" : "well");
  const having = (wanted) => field.links.filter((link) => state(link) === wanted).map((link) => field.ends(link));
  const width = field.sensors.length > 100 ? 0.7 : 1.2;
  return [
    lines("link", having("well"), { color: GREY, width }),
    lines("degraded link", having("degraded"), { color: PURPLE, width: 1.5 * width, dash: "2px,2px" }),
    lines("cut link", having("cut"), { color: VERMILION, width: 2.4, dash: "7px,5px" }),
  ];
}

function sensorTraces(field, frame) {
  const count = field.sensors.length, size = count > 400 ? 4.5 : count > 100 ? 6 : 10;
  const role = (sensor, i) => (isDown(i, frame) ? "down" : sensor.sensing ? "sensor" : "relay");
  const having = (wanted) => field.sensors.filter((sensor, i) => role(sensor, i) === wanted);
  const rim = { color: "#fff", width: size / 10 };
  const names = {
    mode: "text", showlegend: false, textposition: "top center", cliponaxis: true,
    text: field.sensors.map(({ name }) => literal(clipped(name, 16))), textfont: { size: 11 },
  };
  return [
    markers("sensor", having("sensor"), { size, color: INK, line: rim }),
    markers("relay only", having("relay"), { size: size - 1, color: "#fff", line: { color: INK, width: 1.2 } }),
    markers("crashed", having("down"), { symbol: "x", size: size + 4, color: VERMILION, line: rim }),
    // Text alone sits right on its point, so unseen markers hold it clear of the sensor.
    ...(count > MOST_NAMES ? [] : [markers("names", field.sensors, { size: 8, opacity: 0 }, { ...names, mode: "markers+text" })]),
  ];
}

function answerTraces(field, { best, region, rivals = [], final }) {
  const name = final ? "95% region" : "95% of belief", at = (hypotheses) => Array.from(hypotheses, (h) => field.point(h));
  const source = field.source ? [{ x: field.source[0], y: field.source[1] }] : [];
  const ring = { size: 20, color: INK, line: { width: 1.8 } };
  return [
    field.raster
      ? lines(name, field.outline(region), { color: ORANGE, width: 2.5 })
      : markers(name, at(region), { symbol: "square-open", size: 15, color: ORANGE, line: { width: 2 } }),
    markers("estimate", at(best === null ? [] : [best]), { symbol: "circle-open", ...ring }),
    markers("rival", at(rivals), { symbol: "diamond-open", ...ring }),
    markers("true source", source, { symbol: "star", size: 11, color: "#fff", line: { color: INK, width: 1 } }),
  ];
}
