// Replays a simulation: the ants on the site's links, and their throughput.

const data = embedded;
const COLOURS = { before: "blue", after: "orange" };
const WIDTH = 560,
  HEIGHT = 420,
  STEPS_A_SECOND = 8,
  MOST_LABELS = 8;
const lastStep = data.replays.before.ants.length;

// A column for each distance from home. Within one, pages keep the order in which they were found.
function layOut(pages) {
  const depths = [...new Set(pages.map((page) => page.depth))].sort((a, b) => a - b);
  return pages.map((page) => {
    const column = pages.filter((other) => other.depth === page.depth);
    return [
      25 + ((WIDTH - 50) * depths.indexOf(page.depth)) / Math.max(1, depths.length - 1),
      20 + ((HEIGHT - 30) * (column.indexOf(page) + 0.5)) / column.length,
    ];
  });
}
const spots = layOut(data.pages);

// Links bend to their left, so that two that run both ways, or along a column, stay apart.
function along(from, to, part) {
  const [[x1, y1], [x2, y2]] = [spots[from], spots[to]];
  const bend = 0.5 * part * (1 - part);
  return [
    x1 + (x2 - x1) * part + (y2 - y1) * bend * 0.5,
    y1 + (y2 - y1) * part - (x2 - x1) * bend * 0.5,
  ];
}

function curve(from, to) {
  const [[x1, y1], [x, y], [x2, y2]] = [0, 0.5, 1].map((part) => along(from, to, part));
  return `M${x1},${y1} Q${2 * x - (x1 + x2) / 2},${2 * y - (y1 + y2) / 2} ${x2},${y2}`;
}

function labels() {
  const targets = data.pages.flatMap((page, n) => (page.target ? [n] : []));
  const named = [0, ...data.changed.flat().filter((n) => n !== null), ...targets];
  return [...new Set(named)].slice(0, MOST_LABELS).map((n) => {
    const [x, y] = spots[n];
    const anchor = x < 100 ? "start" : x > WIDTH - 100 ? "end" : "middle";
    return svgText(x, y - 10, anchor, shorten(data.pages[n].name, 28));
  });
}

// Returns the function that draws the site at a time, counted in steps.
function siteView(name, replay) {
  const changed = new Set(data.changed.map(String));
  const trails = replay.links.map((link) =>
    svg("path", {
      d: curve(...link),
      class: changed.has(String(link)) ? "trail changed" : "trail",
    }),
  );
  const pages = data.pages.map((page, n) =>
    svg(
      "circle",
      {
        cx: spots[n][0],
        cy: spots[n][1],
        r: page.target || !n ? 6 : 4,
        class: `page ${n ? (page.target ? "target" : "") : "home"}`,
      },
      svg("title", {}, page.name),
    ),
  );
  const ants = replay.ants[0].map(() => svg("circle", { r: 2.4, class: "ant" }));
  const title = name === "after" ? "After" : data.after ? "Before" : "As it is";
  $("sites").append(
    section(
      name,
      [swatch(COLOURS[name]), title],
      !data[name].clicks && note("No ant arrives."),
      svg(
        "svg",
        {
          viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
          role: "img",
          "aria-label": `The site's links, ${name}`,
          style: `color: var(--${COLOURS[name]})`,
        },
        trails,
        pages,
        ants,
        labels(),
      ),
    ),
  );

  return (time) => {
    const step = Math.floor(time);
    const iteration = Math.floor((step * data.hop) / data.iteration);
    replay.trails[Math.min(iteration, replay.trails.length - 1)].forEach((pheromone, n) => {
      const least = trails[n].classList.contains("changed") ? 0.8 : 0.14;
      trails[n].style.strokeWidth = Math.min(9, 0.8 + 3 * Math.sqrt(pheromone));
      trails[n].style.opacity = Math.min(0.9, least + pheromone);
    });
    const [from, to] = [step - 1, Math.min(step, lastStep - 1)].map((n) => replay.ants[n] ?? []);
    ants.forEach((ant, n) => {
      const isOut = from[n] >= 0 && to[n] >= 0;
      ant.style.display = isOut ? "" : "none";
      if (!isOut) return;
      const [x, y] = along(from[n], to[n], time - step);
      ant.setAttribute("cx", x + 4 * Math.cos(n));
      ant.setAttribute("cy", y + 4 * Math.sin(n));
    });
  };
}

function curvesView() {
  const width = Math.max(300, $("curves").clientWidth),
    height = 240,
    end = data.times.at(-1);
  const x = (time) => 45 + ((width - 70) * time) / end;
  const y = (share) => 210 - 200 * Math.max(0, Math.min(1, share));
  const chart = $("curves");
  chart.setAttribute("viewBox", `0 0 ${width} ${height}`);
  for (const part of [0, 0.25, 0.5, 0.75, 1]) {
    chart.append(
      svg("path", { d: `M${x(0)},${y(part)} H${x(end)}`, class: "grid" }),
      svgText(38, y(part) + 4, "end", `${100 * part} %`),
      svgText(x(part * end), 230, "middle", `${Math.round(part * end)} s`),
    );
  }
  for (const name of Object.keys(data.replays)) {
    const figures = data[name].throughput,
      colour = `var(--${COLOURS[name]})`;
    const edge = (side) =>
      figures.map((f, n) => [x(data.times[n]), y(f.mean + side * f.deviation)]);
    chart.append(
      svg("polygon", {
        points: [...edge(1), ...edge(-1).reverse()].join(" "),
        fill: colour,
        opacity: 0.15,
      }),
      svg("polyline", {
        points: edge(0).join(" "),
        fill: "none",
        stroke: colour,
        "stroke-width": 2.5,
      }),
    );
    $("legend").append(html("span", {}, swatch(COLOURS[name]), name));
  }
  const cursor = chart.appendChild(svg("path", { stroke: "var(--faint)" }));
  return (time) => cursor.setAttribute("d", `M${x(time * data.hop)},10 V210`);
}

const { opening, gain, footnote } = data.account;
const [heads, ...rows] = data.account.rows;
fill($("about"), {}, [
  opening.map((line) => html("p", {}, line)),
  data.added.map(([from, to]) => html("p", {}, `Added: ${from} → ${to}`)),
  data.removed.map(([from, to]) => html("p", {}, `Removed: ${from} → ${to}`)),
  gain && html("p", { id: "gain" }, gain),
]);
const heading = (scope, text) => html("th", { scope }, text);
const cell = (text) => html("td", {}, text);
fill($("figures"), {}, [
  html("tr", {}, ...heads.map((head) => heading("col", head))),
  rows.map(([name, ...cells]) => html("tr", {}, heading("row", name), cells.map(cell))),
]);
$("footnote").textContent = footnote;
$("key").textContent =
  `One run, on ${data.pages.length} of ${data.page_count} pages. ` +
  "Dots are ants, which stand for visitors, " +
  "red pages are targets, a thick link has much pheromone, and a dashed one was added or removed.";

const views = [...Object.entries(data.replays).map((entry) => siteView(...entry)), curvesView()];
let now = 0,
  frame = null;

function show(time) {
  now = Math.min(time, lastStep);
  $("time").value = Math.floor(now);
  $("clock").textContent = `${Math.floor(now) * data.hop} s`;
  views.forEach((view) => view(now));
}

function pause() {
  cancelAnimationFrame(frame);
  frame = null;
  $("play").textContent = "Play";
}

function play() {
  const from = now < lastStep ? now : 0,
    began = performance.now();
  const draw = () => {
    show(from + ((performance.now() - began) * STEPS_A_SECOND) / 1000);
    if (now < lastStep) frame = requestAnimationFrame(draw);
    else pause();
  };
  $("play").textContent = "Pause";
  draw();
}

$("time").max = lastStep;
$("time").addEventListener("input", () => {
  pause();
  show(Number($("time").value));
});
$("play").addEventListener("click", () => (frame === null ? play() : pause()));
show(0);
if (!matchMedia("(prefers-reduced-motion: reduce)").matches) play();
