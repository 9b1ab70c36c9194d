// The selected traffic as a whole: what it is about, whose it is, and its spikes.

// A spike opens with this much of the time around it.
const SPIKE_MARGIN = 5 * MINUTE;

const isNow = () => view.last === String(SPANS.Now);
const isPresent = ({ period }) => isNow() && period?.[1] > Date.now() / 1000 - SPANS.Now;
const robotsCost = (data, cost) =>
  sum(classesOf(data).map((each, n) => (CLASSES[n].isRobot ? each[cost] : 0)));
const requestsIn = (points) => sum(points.flat().filter((_, n) => n % 2 === 0));

function headline(data) {
  const all = totalOf(data);
  if (!all.requests) {
    const elsewhere =
      embedded.is_dashboard &&
      view.last !== "all" &&
      link(during({ last: "all" }), "Try the whole archive.");
    return [`No ${isFiltered() ? "such " : ""}request in this period. `, elsewhere];
  }
  const [requests, size] = ["requests", "size"].map((cost) => robotsCost(data, cost));
  if (isFiltered() && [0, all.requests].includes(requests)) {
    return [
      "This traffic is ",
      strong(counted(all.requests, "request")),
      " and ",
      strong(bytes(all.size)),
      ".",
    ];
  }
  return [
    "Robots made ",
    strong(percent(requests, all.requests)),
    ` of ${counted(all.requests, "request")} and took `,
    strong(percent(size, all.size)),
    ` of ${bytes(all.size)}.`,
  ];
}

function rate(data) {
  const { step, points } = data.chart;
  const requests = requestsIn(points.slice(-1 - MINUTE / step, -1));
  const { sessions, refused } = totalOf(data);
  return html(
    "p",
    { id: "rate", class: "lead" },
    strong(counted(requests, "request")),
    ` in the latest minute, or ${Number((requests / MINUTE).toPrecision(2))} a second. `,
    `In all 15 minutes: ${counted(sessions, "session")}, ` +
      `and ${counted(refused, "request")} refused.`,
  );
}

function cards(data) {
  const all = totalOf(data);
  return html(
    "div",
    { id: "classes", class: "cards" },
    classesOf(data).map((each, n) => {
      const { who, name, colour } = CLASSES[n];
      return (
        each.requests > 0 &&
        html(
          embedded.is_dashboard ? "a" : "div",
          {
            class: "card",
            "data-key": who,
            style: `border-color: var(--${colour})`,
            href: embedded.is_dashboard ? about({ who }) : null,
          },
          name,
          strong(percent(each.requests, all.requests)),
          small(`of requests (${count(each.requests)})`),
          small(`${percent(each.size, all.size)} of bytes (${bytes(each.size)})`),
          small(each.sessions > 0 && counted(each.sessions, "session")),
        )
      );
    }),
  );
}

function overview(data) {
  const strays = data.chart && totalOf(data).requests - requestsIn(data.chart.points);
  return section(
    "traffic",
    isNow() ? `The ${isPresent(data) ? "" : "log's "}last 15 minutes` : "Who the traffic is",
    html("p", { id: "headline", class: "lead" }, headline(data)),
    caveats(data),
    isNow() && data.chart?.step <= MINUTE && rate(data),
    cards(data),
    data.chart && chart(data),
    strays > 0 &&
      note(`The chart leaves out ${counted(strays, "request")}, dated far from all the others.`),
  );
}

function subject(data) {
  const { row, reasons = [] } = data.subject ?? {};
  const dimension = subjectOf();
  const main = row?.main ?? {};
  const whole = embedded.is_dashboard && totalOf(data).requests;
  const isOneActor = dimension !== "kind" && main.actor;
  const opens = (name) => name !== dimension && main[name] && groupLink(name, main, name, []);
  // A file's tables have only the robots' part of an address or a path.
  const isWhole = embedded.is_dashboard || GROUPINGS.robots.includes(dimension);
  const costTitle = isWhole ? "Cost" : row?.is_partial ? "That robot's cost" : "Robots' cost";
  const details = {
    Mostly: dimension !== "actor" &&
      row?.main && [
        whose(main, []),
        ` (${percent(main.requests, row.requests)} of these requests)`,
      ],
    Kind: isOneActor && opens("kind"),
    Identity: isOneActor && CLASSES[main.traffic_class].who === "declared" && main.identity,
    Campaign: main.campaign && campaignText(main.campaign),
    [costTitle]: !whole && row && `${counted(row.requests, "request")}, ${bytes(row.size)}`,
    Addresses: row?.addresses && count(row.addresses),
    Network: dimension === "client" && opens("network"),
    Owner: opens("owner"),
    "User agent": dimension === "client" && main.agent,
    "Last seen": row?.time && `${instant(row.time)} ${zoneName()}`,
  };
  const named = (name) =>
    view[name] && `${DIMENSIONS[name][0]}: ${shorten(nameIn(name, view[name]), 200)}`;
  const title = [joined(...embedded.subjects.map(named)) || whoName(), listedTag(row?.action)];
  const reason = ({ text, traffic_class: number, requests }) =>
    html(
      "li",
      {},
      swatch(CLASSES[number].colour),
      text,
      whole > 0 &&
        faint(
          ` (${CLASSES[number].name.toLowerCase()}, ${percent(requests, whole)} of these requests)`,
        ),
    );
  return section(
    "subject",
    title,
    html(
      "div",
      { class: "halves" },
      row &&
        html(
          "dl",
          {},
          Object.entries(details).map(
            ([name, detail]) => Boolean(detail) && [html("dt", {}, name), html("dd", {}, detail)],
          ),
        ),
      reasons.length > 0 &&
        html(
          "div",
          {},
          subheading("Why its sessions were judged so"),
          html("ul", { id: "reasons" }, reasons.map(reason)),
          reasons.some(({ text }) => /\d/.test(text)) &&
            small("A reason's numbers are those of one session, when it was judged."),
        ),
    ),
    embedded.is_dashboard &&
      ["client", "network"].includes(dimension) &&
      controls(dimension, view[dimension], data.decisions),
  );
}

function spikeAddress({ start, end, is_firing: isFiring }, kept = FILTERS) {
  const period = {
    from: iso(start - SPIKE_MARGIN),
    to: !isFiring && iso(end + SPIKE_MARGIN),
    spike: iso(start),
  };
  return about({ ...cleared(PERIOD), ...period }, kept);
}

function leaderOf({ leader, leader_kind: kind }) {
  if (kind === "swarm") return "a swarm of many addresses";
  const unnamed = { network: "one network", agent: "robots with no user agent" }[kind];
  return leader || unnamed || "unnamed robots";
}

const spikeRate = (value, { unit }) =>
  unit === "bytes"
    ? bytes(value)
    : value > 0 && value < 1
      ? `${value} requests`
      : counted(value, "request");
const againstUsual = (spike) =>
  `${spikeRate(spike.value, spike)} a minute, against a usual ${spikeRate(spike.baseline, spike)}`;
const spikeCause = (spike) =>
  joined(
    ...new Set(
      [spike.agent, spike.owner, spike.network, spike.path].filter((name) => name !== spike.leader),
    ),
  );

function openedSpike(spikes) {
  const spike = spikes.find(({ start }) => iso(start) === view.spike);
  if (!spike) return false;
  return section(
    "spike",
    ["Robot spike", tag(spike.is_firing && "firing")],
    lead(
      `From ${instant(spike.start)} to ${instant(spike.end)} ` +
        `${zoneName()}${spike.is_firing ? " so far" : ""}: `,
      strong(duration(spike.end - spike.start)),
      ` of ${againstUsual(spike)}. Led by `,
      strong(leaderOf(spike)),
      ".",
    ),
    note(spikeCause(spike)),
    embedded.is_dashboard &&
      note(`Below is the traffic of that time, and of ${duration(SPIKE_MARGIN)} on either side.`),
  );
}

const spikeSection = ({ spikes }) =>
  spikes.length > 0 &&
  section(
    "spikes",
    `Robot spikes: ${count(spikes.length)}`,
    isFiltered() && note("Of all the traffic in this period."),
    table({
      id: "spikes",
      isCut: false,
      rows: [...spikes].reverse(),
      key: "start",
      firstRows: isPrinting ? Infinity : 5,
      columns: [
        texts("Led by", leaderOf, (name, spike) => [
          link(spikeAddress(spike), name),
          tag(spike.is_firing && "firing"),
          small(spikeCause(spike)),
        ]),
        times("Began", "start"),
        times("Ended", "end", (end, spike) => (spike.is_firing ? "not yet" : moment(end))),
        numbers("Length", (spike) => spike.end - spike.start, duration),
        numbers("Per minute", "value", spikeRate),
        numbers("Usually", "baseline", spikeRate),
      ],
    }),
  );
