// Traffic over time, stacked by class, with the spikes marked. Dragging on it chooses a period.

const CHART = { height: 204, left: 54, top: 18, bottom: 180 };
// Of the page and of a section, on both sides.
const MARGINS = 66;
// A shorter drag is a tap.
const DRAG_PIXELS = 8;
const TICK_PIXELS = 85;
const TICK_SECONDS = [
  10,
  30,
  ...[1, 2, 5, 15, 30].map((n) => n * MINUTE),
  ...[1, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 7, 14, 28, 91, 364, 3640].map((n) => n * DAY),
];

// In pixels from the chart's left edge: where the reader points, and where a drag began.
const pointer = { at: null, from: null };

function chartOf({ start, step, points }) {
  const { left, top, bottom } = CHART;
  const isBytes = view.measure === "bytes";
  const width = Math.max(200, document.body.clientWidth - MARGINS);
  const stacks = points.map((point) => point.filter((_, n) => n % 2 === Number(isBytes)));
  const most = Math.max(1, ...stacks.map(sum));
  const bar = (width - left) / points.length;
  return {
    start,
    step,
    stacks,
    most,
    bar,
    width,
    isBytes,
    end: start + step * points.length,
    x: (time) => left + (bar * (time - start)) / step,
    y: (value) => bottom - ((bottom - top) * value) / most,
    barAt: (x) => Math.max(0, Math.min(points.length - 1, Math.floor((x - left) / bar))),
  };
}

function* axes({ start, most, width, isBytes, x, y }) {
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const rise = Math.max(1, unit * [1, 2, 5, 10].find((factor) => most / (unit * factor) <= 4));
  for (let value = 0; value <= most; value += rise) {
    yield svg("path", { d: `M${CHART.left},${y(value)} H${width}`, class: "grid" });
    yield svgText(CHART.left - 6, y(value) + 4, "end", (isBytes ? bytes : brief)(value));
  }
  const every = TICK_SECONDS.find((each) => x(start + each) - CHART.left > TICK_PIXELS) ?? Infinity;
  for (
    let local = Math.ceil((start + zoneOffset(start)) / every) * every;
    x(local - zoneOffset(local)) < width - 30;
    local += every
  ) {
    const text = local % DAY ? iso(local).slice(11, every < MINUTE ? 19 : 16) : dayOf(local);
    yield svgText(x(local - zoneOffset(local)), CHART.height - 5, "middle", text);
  }
}

function bars({ start, step, stacks, bar, x, y }) {
  return CLASSES.map(({ colour }, number) => {
    const boxes = stacks.map((stack, n) => {
      const [foot, head] = [number, number + 1].map((count) => y(sum(stack.slice(0, count))));
      return stack[number]
        ? `M${x(start + n * step)},${foot} V${head} h${bar - (bar > 4)} V${foot}Z`
        : "";
    });
    return svg("path", { d: boxes.join(""), fill: `var(--${colour})` });
  });
}

function spikeMarks({ start, end, x }, spikes) {
  return spikes.map((spike) => {
    const [from, to] = [spike.start, spike.is_firing ? end : spike.end].map((time) =>
      x(Math.min(end, Math.max(start, time))),
    );
    return svg(
      "g",
      { "data-key": spike.start },
      svg("rect", {
        x: from,
        y: 9,
        width: Math.max(1, to - from),
        height: CHART.bottom - 9,
        class: "band",
      }),
      svg(
        "a",
        { href: spikeAddress(spike), tabindex: -1 },
        svg("path", { d: `M${from - 6},0 h12 l-6,11Z`, class: "flag" }),
        svg("title", {}, `Robot spike, ${moment(spike.start)}`),
      ),
    );
  });
}

function chartHandlers({ start, step, bar, width, barAt }) {
  const xOf = (event) => event.clientX - event.currentTarget.getBoundingClientRect().left;
  const point = (at, from = pointer.from) => {
    Object.assign(pointer, { at, from });
    render();
  };
  function choose(...ends) {
    const [first, last] = ends.map(barAt).sort((a, b) => a - b);
    Object.assign(pointer, { at: null, from: null });
    location.hash = during({ from: iso(start + first * step), to: iso(start + (last + 1) * step) });
  }
  return {
    pointerdown(event) {
      if (event.button || event.target.closest("a")) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      point(xOf(event), xOf(event));
    },
    pointermove: (event) => point(xOf(event)),
    pointerup(event) {
      if (pointer.from !== null && Math.abs(xOf(event) - pointer.from) >= DRAG_PIXELS)
        choose(pointer.from, xOf(event));
      else if (pointer.from !== null) point(xOf(event), null);
    },
    pointercancel: () => point(null, null),
    // A finger's reading stays.
    pointerleave: (event) => event.pointerType === "mouse" && point(null, null),
    keydown({ key }) {
      const move = { ArrowLeft: -bar, ArrowRight: bar }[key];
      const edge = move > 0 ? CHART.left - bar / 2 : width + bar / 2;
      if (move) point(CHART.left + (barAt((pointer.at ?? edge) + move) + 0.5) * bar);
      if (key === "Enter" && pointer.at !== null) choose(pointer.at, pointer.at);
    },
  };
}

function chart(data) {
  const shape = chartOf(data.chart);
  const { start, step, stacks, bar, width, isBytes, x, barAt } = shape;
  const at = pointer.at === null ? null : barAt(pointer.at);
  const from = pointer.from === null ? at : barAt(pointer.from);
  return [
    html(
      "div",
      { class: "bar", "data-key": "measure" },
      choice("measure", "Measure", { requests: "Requests", bytes: "Bytes" }),
      faint(
        `A bar is ${duration(step)}.`,
        html("span", { class: "hint" }, " Drag to choose a period."),
      ),
    ),
    svg(
      "svg",
      {
        id: "chart",
        viewBox: `0 0 ${width} ${CHART.height}`,
        role: "img",
        tabindex: 0,
        ...chartHandlers(shape),
        "aria-label":
          "Traffic over time. The arrow keys read out each bar, and Enter chooses its period.",
      },
      svg("g", {}, [...axes(shape)]),
      svg("g", {}, bars(shape)),
      svg("g", {}, spikeMarks(shape, data.spikes)),
      at !== null &&
        svg("rect", {
          class: "cursor",
          x: x(start + Math.min(at, from) * step),
          y: CHART.top,
          width: bar * (Math.abs(at - from) + 1),
          height: CHART.bottom - CHART.top,
        }),
    ),
    html(
      "div",
      { id: "reading", class: "legend", "aria-live": "polite" },
      at !== null && strong((step < MINUTE ? instant : moment)(start + at * step)),
      CLASSES.map(
        ({ name, colour }, n) =>
          stacks.some((stack) => stack[n]) &&
          html(
            "span",
            {},
            swatch(colour),
            name,
            at !== null && ` ${(isBytes ? bytes : count)(stacks[at][n])}`,
          ),
      ),
      data.spikes.length > 0 &&
        at === null &&
        html("span", {}, html("span", { class: "bad" }, "▼ "), "Robot spike"),
    ),
  ];
}
