// The top of the page: what it is of, whether it is live, what is firing, and the reader's choices.

const SPANS = {
  Now: 15 * MINUTE,
  "1 h": HOUR,
  "24 h": DAY,
  "7 d": 7 * DAY,
  "30 d": 30 * DAY,
  All: "all",
};
const STATES = {
  live: ["Live", "good"],
  quiet: ["Quiet", "faint"],
  behind: ["Catching up", "warning"],
  stalled: ["Stalled", "bad"],
  lost: ["Log lost", "bad"],
  finished: ["Saved state", "faint"],
  silent: ["No answer", "bad"],
};

// What is wrong with the period as it was typed.
let typingError = "";

function siteName(data) {
  const names = data?.sites?.length
    ? data.sites
    : (data?.sources ?? []).map((source) => source.replace(/.*\/(?=.)/, ""));
  return names.length > 3 ? `${names.slice(0, 3).join(", ")} and more` : names.join(", ");
}

function liveness({ state, age, detail, receivedAt }) {
  const [word, tone] = STATES[state];
  const seconds = age + (Date.now() - receivedAt) / 1000;
  return html(
    "p",
    { id: "live", role: "status", "aria-live": "off" },
    html("b", { class: tone }, `● ${word}`),
    age != null && ` · last line ${duration(Math.round(seconds))} ago`,
    small(detail),
  );
}

function firingBanner(spike, status) {
  const hasEnded = !embedded.is_dashboard || status?.state === "finished";
  const ending = hasEnded ? ", and still when the log ended" : "";
  return html(
    "p",
    { id: "firing", role: "alert" },
    strong(`Robot spike, firing since ${moment(spike.start)} ${zoneName()}${ending}.`),
    ` ${againstUsual(spike)}. Led by ${leaderOf(spike)}. `,
    link(spikeAddress(spike, []), "Open the spike"),
  );
}

function choosePeriod({ from, to }) {
  const [start, end] = [from, to].map((text) => (text.trim() ? typedTime(text) : null));
  typingError = [start, end].includes(NaN)
    ? "Write a time as 2026-03-01 14:30, or a date alone."
    : start !== null && end !== null && start >= end
      ? "The period must end after it begins."
      : "";
  if (typingError) render();
  else if (start === null && end === null) location.hash = during({ last: "all" });
  else location.hash = during({ from: start !== null && iso(start), to: end !== null && iso(end) });
}

const navLink = (href, text, current) => html("a", { href, "aria-current": current || null }, text);

function periodAndSearch(data) {
  const bounds = [view.from, view.to].map((text, n) => secondsOf(text) || data?.period?.[n]);
  const timeField = (name, label, time) =>
    field(label, {
      name,
      size: 17,
      placeholder: "YYYY-MM-DD hh:mm",
      value: time ? instant(time).replace(/:00$/, "") : "",
    });
  const spans = Object.entries(SPANS).map(([text, last]) =>
    navLink(during({ last }), text, String(last) === view.last && "true"),
  );
  return html(
    "div",
    { id: "toolbar" },
    form(
      { id: "search", role: "search" },
      ({ q }) => (location.hash = about({ q: q.trim() }, [])),
      html("input", {
        type: "search",
        name: "q",
        value: view.q ?? "",
        "aria-label": "Search",
        placeholder: "An address, a network, or a part of a robot's name, a user agent or a path",
      }),
      html("button", {}, "Search"),
    ),
    embedded.is_dashboard && html("nav", { class: "choice", "aria-label": "Period" }, spans),
    form(
      { id: "period" },
      choosePeriod,
      timeField("from", "From", bounds[0]),
      timeField("to", "To", bounds[1]),
      html("button", {}, "Show"),
    ),
    choice("tz", "Time zone", { utc: "UTC", local: "Local" }),
    Boolean(typingError) && errorNote(typingError),
  );
}

function filterChips() {
  const chip = (text, changes) =>
    html(
      "a",
      { class: "chip", href: changed(changes), "aria-label": `Remove ${text}` },
      text,
      " ✕",
    );
  const chips = [
    view.who && chip(whoName(), { who: null }),
    ...Object.entries(DIMENSIONS).map(
      ([name, [title]]) =>
        view[name] && chip(`${title}: ${shorten(nameIn(name, view[name]), 60)}`, { [name]: null }),
    ),
    view.q && chip(`Search: ${shorten(view.q, 60)}`, { q: null }),
  ].filter(Boolean);
  const isMoved = chips.length > 0 || (!embedded.is_dashboard && Boolean(view.from || view.to));
  const home = embedded.is_dashboard
    ? link(about({}, []), "All traffic")
    : link(addressOf(picked(view, PREFERENCES)), "Back to the report");
  return isMoved && html("p", { id: "filters" }, home, chips);
}

function header(data, status, firing) {
  const pages = Object.entries(PAGES).map(([page, { title }], n) => {
    const changes = { page: n ? page : null, q: null, ...(page === "people" && { path: null }) };
    return navLink(changed(changes), title, page === chosen("page", PAGES) && "page");
  });
  const period = data?.period && `${data.period.map(moment).join(" to ")} ${zoneName()}`;
  return html(
    "header",
    {},
    firing && firingBanner(firing, status),
    html(
      "div",
      { id: "title" },
      html(
        "div",
        {},
        html("h1", {}, siteName(data) || "footfall"),
        note(joined("footfall", data?.sites?.length && data.sources.join(", "), period)),
      ),
      status && liveness(status),
    ),
    periodAndSearch(data),
    embedded.is_dashboard && html("nav", { id: "pages", "aria-label": "Pages" }, pages),
    filterChips(),
  );
}
