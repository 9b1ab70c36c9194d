
// The selected traffic as a whole: what it is about, whose it is, and its spikes.

// A spike opens with this much of the time around it.
const SPIKE_MARGIN = 5 * MINUTE;

const isNow = () => view.last === String(SPANS.Now);
const classesOf = (data) => [...data.parties.slice(0, -1), data.unjudged];

function headline(data) {
  const all = data.parties.at(-1), robots = (cost) => sum(classesOf(data).filter((_, n) => CLASSES[n].isRobot).map((each) => each[cost]));
  if (!all.requests) {
    const elsewhere = embedded.is_dashboard && view.last !== "all" && link(during({ last: "all" }), "Look in all the time.");
    return [isFiltered() ? "No such request in this period. " : "No request in this period. ", elsewhere];
  }
  if (isFiltered() && [0, all.requests].includes(robots("requests"))) {
    return [strong(counted(all.requests, "request")), " and ", strong(bytes(all.size)), "."];
  }
  return ["Robots made ", strong(percent(robots("requests"), all.requests)), ` of ${counted(all.requests, "request")} and took `,
    strong(percent(robots("size"), all.size)), ` of ${bytes(all.size)}.`];
}

function rate({ chart: { step, points }, parties }) {
  const requests = sum(points.slice(-1 - MINUTE / step, -1).flat().filter((_, n) => n % 2 === 0));
  const { sessions, refused } = parties.at(-1);
  return html("p", { id: "rate", class: "lead" },
    strong(counted(requests, "request")), ` in the last minute, or ${Number((requests / MINUTE).toPrecision(2))} a second. `,
    `In 15 minutes: ${counted(sessions, "session")}, and ${counted(refused, "request")} refused.`);
}

function cards(data) {
  const all = data.parties.at(-1);
  return html("div", { id: "parties", class: "cards" }, classesOf(data).map((each, n) => {
    const { who, name, colour } = CLASSES[n];
    return each.requests > 0 && html(embedded.is_dashboard ? "a" : "div", {
      class: "card", "data-key": who, style: `border-color: var(--${colour})`, href: embedded.is_dashboard ? about({ who }) : null,
    },
    name, strong(percent(each.requests, all.requests)), small(`of requests: ${count(each.requests)}`),
    small(`${percent(each.size, all.size)} of bytes: ${bytes(each.size)}`), small(each.sessions > 0 && counted(each.sessions, "session")));
  }));
}

function overview(data) {
  const limits = [
    data.expired_until && `Before ${moment(data.expired_until)}, only hourly totals by class, kind and actor are left.`,
    data.has_census && "What was counted before the state had an archive shows in the whole only, and does not open.",
  ];
  return section("traffic", isNow() ? "The last 15 minutes" : "Who the traffic is",
    html("p", { id: "headline", class: "lead" }, headline(data)),
    troubleNotice(data),
    isNow() && data.chart?.step <= MINUTE && rate(data),
    cards(data), data.chart && chart(data), limits.map((text) => Boolean(text) && note(text)));
}

function subject(data) {
  const { row, reasons = [] } = data.subject ?? {}, dimension = subjectOf(), main = row?.main ?? {};
  const whole = data.parties?.at(-1).requests, isOneActor = dimension !== "kind" && main.actor;
  const opens = (name, value) => name !== dimension && value && link(about({ [name]: value }, []), nameIn(name, value));
  const facts = {
    Mostly: dimension !== "actor" && row?.main && [whose(main, []), ` (${percent(main.requests, row.requests)} of its requests)`],
    Kind: isOneActor && opens("kind", main.kind),
    Identity: isOneActor && main.traffic_class === 1 && main.identity,
    "They share": main.campaign && `${main.campaign[0]}: ${main.campaign[1] || "none"}`,
    Cost: !whole && row && `${counted(row.requests, "request")}, ${bytes(row.size)}`,
    Addresses: row?.addresses && count(row.addresses),
    Network: dimension === "client" && opens("network", main.network),
    Owner: opens("owner", main.owner),
    "User agent": dimension === "client" && main.agent,
    "Last seen": row?.time && `${instant(row.time)} ${zoneName()}`,
  };
  const named = (name) => view[name] && `${DIMENSIONS[name][0]}: ${shorten(nameIn(name, view[name]), 200)}`;
  const title = [joined(...SUBJECTS.map(named)) || whoName(), listedTag(row?.action)];
  const reason = ({ text, traffic_class: number, requests }) => html("li", {}, swatch(CLASSES[number].colour), text,
    whole > 0 && html("span", { class: "faint" }, ` (${CLASSES[number].name.toLowerCase()}, ${percent(requests, whole)} of these requests)`));
  return section("subject", title,
    html("div", { class: "halves" },
      row && html("dl", {}, Object.entries(facts).map(([name, fact]) => Boolean(fact) && [html("dt", {}, name), html("dd", {}, fact)])),
      reasons.length > 0 && html("div", {}, html("h3", {}, "Why it was judged so"), html("ul", { id: "reasons" }, reasons.map(reason)))),
    embedded.is_dashboard && ["client", "network"].includes(dimension) && controls(dimension, view[dimension], data.decisions));
}

function spikeAddress({ start, end, is_firing: isFiring }, kept = FILTERS) {
  const period = { from: iso(start - SPIKE_MARGIN), to: !isFiring && iso(end + SPIKE_MARGIN), spike: iso(start) };
  return about({ ...cleared(PERIOD), ...period }, kept);
}

function leaderOf({ leader, leader_kind: kind }) {
  if (kind === "swarm") return "a swarm of many addresses";
  return leader || { network: "one network", agent: "robots with no user agent" }[kind] || "unnamed robots";
}

const spikeRate = (value, { unit }) => (unit === "bytes" ? bytes(value) : counted(value, "request"));
const spikeCause = (spike) => joined(...new Set([spike.agent, spike.owner, spike.network, spike.path].filter((name) => name !== spike.leader)));

function openedSpike(spikes) {
  const spike = spikes.find(({ start }) => iso(start) === view.spike);
  return Boolean(spike) && section("spike", ["Robot spike", tag(spike.is_firing && "firing")],
    html("p", { class: "lead" }, `From ${instant(spike.start)} ${spike.is_firing ? "until now" : `to ${instant(spike.end)}`} ${zoneName()}: `,
      strong(duration(spike.end - spike.start)), ` of ${spikeRate(spike.value, spike)} a minute, against a usual ${spikeRate(spike.baseline, spike)}. Led by `,
      strong(leaderOf(spike)), "."),
    note(spikeCause(spike)),
    embedded.is_dashboard && note(`Below is the traffic of that time, with ${duration(SPIKE_MARGIN)} on either side.`));
}

const spikeSection = ({ spikes }) => spikes.length > 0 && section("spikes", `Robot spikes: ${count(spikes.length)}`,
  isFiltered() && note("Of all the traffic in this period."),
  table({
    id: "spikes", label: "spikes", rows: [...spikes].reverse(), key: (spike) => spike.start, firstRows: 5,
    columns: [
      { title: "Led by", value: leaderOf, show: (name, spike) => [link(spikeAddress(spike), name), tag(spike.is_firing && "firing"), small(spikeCause(spike))] },
      { title: "Began", value: (spike) => spike.start, show: moment, isTime: true },
      { title: "Ended", value: (spike) => spike.end, show: (end, spike) => (spike.is_firing ? "not yet" : moment(end)), isTime: true },
      numbers("Length", (spike) => spike.end - spike.start, duration),
      numbers("A minute", "value", spikeRate),
      numbers("Usually", "baseline", spikeRate),
    ],
  }));
