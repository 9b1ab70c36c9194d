
// Traffic over time, stacked by party, with the alerts marked.

const PARTIES = [
  ["People", "green"], ["Declared robots", "blue"], ["Disguised robots", "orange"],
  ["Mail proxies", "violet"], ["Unattributable", "grey"], ["Not judged yet", "rule"],
];
const OPEN = PARTIES.length - 1;

// The last of the counts is of all traffic, and becomes what the others lack of it.
function split(counts) {
  const judged = counts.slice(0, OPEN);
  return [...judged, Math.max(0, counts[OPEN] - judged.reduce((sum, each) => sum + each, 0))];
}

function roundStep(most) {
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  return Math.max(1, unit * [1, 2, 5, 10].find((factor) => most / (unit * factor) <= 4));
}

function drawChart({ start, step, points }, measure, alerts) {
  const chart = $("chart"), width = chart.parentElement.clientWidth - 32, height = 270;
  const [left, top, bottom] = [54, 16, height - 24];
  const stacks = points.map((point) => split(point.filter((_, n) => n % 2 === measure)));
  const most = Math.max(1, ...stacks.map((stack) => stack.reduce((sum, each) => sum + each)));
  const barWidth = (width - left) / points.length, gap = barWidth > 4 ? 1 : 0;
  const x = (time) => left + (barWidth * (time - start)) / step;
  const y = (value) => bottom - ((bottom - top) * value) / most;
  const marks = [];

  for (let value = 0; value <= most; value += roundStep(most)) {
    marks.push(svg("path", { d: `M${left},${y(value)} H${width}`, class: "grid" }),
      svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, (measure ? bytes : brief)(value)));
  }
  const end = start + step * points.length;
  const hours = [1 / 12, 0.25, 1, 3, 6, 12, 24, 48, 168, 336, 672, 2184, 8736];
  const every = 3600 * (hours.find((each) => x(start + 3600 * each) - left > 85) ?? Infinity);
  for (let time = Math.ceil(start / every) * every; x(time) < width - 30; time += every) {
    const text = time % 86400 ? moment(time).slice(11) : moment(time).slice(0, 10);
    marks.push(svg("text", { x: x(time), y: height - 5, "text-anchor": "middle" }, text));
  }
  PARTIES.forEach(([, colour], party) => {
    const bars = stacks.map((stack, n) => {
      const below = stack.slice(0, party).reduce((sum, each) => sum + each, 0);
      return stack[party] ? `M${x(start + n * step)},${y(below)} V${y(below + stack[party])} h${barWidth - gap} V${y(below)}Z` : "";
    });
    marks.push(svg("path", { d: bars.join(""), fill: `var(--${colour})` }));
  });
  for (const { began } of alerts.filter(({ began }) => began >= start && began <= end)) {
    marks.push(svg("path", { d: `M${x(began)},8 V${bottom}`, class: "alert" }),
      svg("path", { d: `M${x(began) - 5},0 h10 l-5,9Z`, class: "flag" }, svg("title", {}, `Robot spike, ${moment(began)}`)));
  }
  const cursor = svg("rect", { y: top, width: barWidth, height: bottom - top, fill: "var(--ink)", opacity: 0 });
  chart.setAttribute("viewBox", `0 0 ${width} ${height}`);
  chart.replaceChildren(...marks, cursor);

  let at = null;
  function read(number) {
    at = number === null ? null : Math.max(0, Math.min(points.length - 1, number));
    cursor.setAttribute("opacity", at === null ? 0 : 0.18);
    cursor.setAttribute("x", x(start + at * step));
    $("reading").replaceChildren();
    fill($("reading"), {}, [
      at !== null && html("b", {}, moment(start + at * step)),
      PARTIES.map(([name, colour], party) => stacks.some((stack) => stack[party]) &&
        html("span", {}, swatch(colour), name, at !== null && ` ${(measure ? bytes : count)(stacks[at][party])}`)),
      alerts.length > 0 && at === null && html("span", {}, html("span", { style: "color: var(--red)" }, "▼ "), "Robot spike"),
    ]);
  }
  chart.onpointermove = (event) => read(Math.floor((event.offsetX - left) / barWidth));
  chart.onpointerleave = chart.onblur = () => read(null);
  chart.onkeydown = ({ key }) => {
    if (key === "ArrowLeft") read((at ?? points.length) - 1);
    if (key === "ArrowRight") read((at ?? -1) + 1);
  };
  read(null);
}
