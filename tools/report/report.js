// Puts the page together. A file has its data within it, and the dashboard polls for it.

// The dashboard's pages: the `parts` that each asks for (see PARTS in data.py), and the `sections`
// that it makes of them. Parts arrive one by one, so a section must cope with missing data.
const PAGES = {
  traffic: {
    title: "Traffic",
    parts: () => [
      "subject",
      "sessions",
      "defence",
      !view.actor && grouping("robots"),
      grouping("places"),
      !view.path && "path",
    ],
    sections: (data) => [
      openedSpike(data.spikes),
      isFiltered() && subject(data),
      overview(data),
      trafficSections(data),
      rejectSection(data),
    ],
  },
  crawlers: {
    title: "Crawler ledger",
    parts: () => ["ledger"],
    sections: (data) => [caveats(data), data.ledger ? ledgerSection(data) : note("Loading…")],
  },
  people: {
    title: "People and links",
    parts: () => ["people"],
    sections: (data) => [
      caveats(data),
      data.pages ? [peopleSection(data), linkSection(data)] : note("Loading…"),
    ],
  },
};
const currentPage = () => PAGES[chosen("page", PAGES)];

const REFRESH_MS = 1000;
// A suspended footfall accepts a connection and then says nothing.
const STATUS_TIMEOUT_MS = 4000;

// The dashboard's last answers. `asked` is the question that `data` or `found` answers.
const answers = { asked: {}, data: null, found: null, error: "", status: null, firing: null };
let loading = null;

async function request(route, query = {}, options = {}) {
  // A page opened with a password in its address may not fetch relative to that address.
  const url = new URL(`${route}?${queryString(query)}`, location.origin + location.pathname);
  const response = await fetch(url, options);
  if (response.status === 401) throw new Error("that is not http.token");
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `the server answers ${response.status}`);
}
const ask = async (...question) => (await request(...question)).json();

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let text = "", chunk; !(chunk = await reader.read()).done;) {
    const lines = (text + chunk.value).split("\n");
    text = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

// What the view needs from the server: a search, or else some parts of some traffic.
function question() {
  if (view.q) return { text: view.q };
  return {
    ...picked(view, FILTERS),
    start: view.from,
    end: view.to,
    last: view.last !== "all" && view.last,
    parts: currentPage().parts().filter(Boolean).join(),
  };
}
const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const isAnswered = (asked) => isSame(asked, answers.asked);
const isOfSameTraffic = (asked) =>
  isSame({ ...asked, parts: null }, { ...answers.asked, parts: null });

// A new view shows each part as it comes. Those of the same traffic stay until then.
async function loadParts(asked, signal) {
  let data = isOfSameTraffic(asked) ? answers.data : {};
  const response = await request("v1/report", { ...asked, streamed: 1 }, { signal });
  for await (const part of linesOf(response)) {
    signal.throwIfAborted();
    if (part.error) throw new Error(part.error);
    Object.assign(answers, { asked, data: (data = { ...data, ...part }), error: "" });
    render();
  }
}

async function load({ isRefresh = false } = {}) {
  loading?.abort();
  const asked = question();
  const { signal } = (loading = Object.assign(new AbortController(), { asked }));
  try {
    if (view.q) {
      const found = await ask("v1/search", asked, { signal });
      Object.assign(answers, { asked, found, error: "" });
      if (found[0]?.is_exact) location.replace(foundAddress(found[0]));
    } else if (isRefresh && isAnswered(asked)) {
      Object.assign(answers, { data: await ask("v1/report", asked, { signal }), error: "" });
    } else await loadParts(asked, signal);
  } catch (error) {
    if (signal.aborted) return;
    // The status says when the server is gone, and the last figures may stay.
    if (!isAnswered(asked) || !(error instanceof TypeError)) answers.error = error.message;
  }
  loading = null;
  render(isRefresh);
}

async function checkStatus() {
  try {
    const options = { signal: AbortSignal.timeout(STATUS_TIMEOUT_MS) };
    const [status, [alert]] = await Promise.all([
      ask("v1/status", {}, options),
      ask("v1/alerts", {}, options),
    ]);
    answers.status = { ...status, receivedAt: Date.now() };
    answers.firing = alert && {
      ...alert,
      start: secondsOf(alert.start),
      is_firing: true,
      leader: alert.leader?.name,
      leader_kind: alert.leader?.kind,
    };
  } catch (error) {
    const cause = error.name === "Error" ? sentence(error.message) : "footfall does not answer.";
    answers.status = {
      ...answers.status,
      state: "silent",
      detail: `${cause} The figures are old.`,
    };
  }
  render(true);
}

function trafficSections(data) {
  const hasTraffic = totalOf(data).requests > 0;
  const hasRobots = robotsCost(data, "requests") > 0;
  const robots = hasRobots && !view.actor && groupSection("robots", "Who the robots are", data);
  const places = hasTraffic && groupSection("places", "Where it comes from", data);
  const paths =
    hasTraffic &&
    !view.path &&
    section("paths", "What it asks for", groupTable("paths", "path", data.paths));
  const defence = !isFiltered() && data.listed && defenceSection(data);
  const [sessions, spikes] = [sessionSection(data), spikeSection(data)];
  if (view.client) return [sessions, paths, places];
  if (isFiltered()) return [robots, places, paths, sessions];
  if (view.spike) return [robots, places, paths, sessions, spikes];
  return isNow()
    ? [sessions, robots, defence, places, paths, spikes]
    : [spikes, robots, places, paths, sessions, defence];
}

function dashboardSections({ data, found, error }) {
  if (error) return section("error", "No figures", errorNote(sentence(error)));
  if (view.q) return found ? foundSection(found) : note("Searching…");
  // Another period may show the old figures meanwhile. Other traffic may not, under its new name.
  if (!data || FILTERS.some((name) => view[name] !== answers.asked[name]) || answers.asked.text)
    return note("Loading…");
  return currentPage().sections(data);
}

function render(isRefresh = false) {
  const data = embedded.is_dashboard ? answers.data : embedded;
  const firing = embedded.is_dashboard
    ? answers.firing
    : data.spikes.find((spike) => spike.is_firing);
  const isBusy = Boolean(embedded.is_dashboard) && !isOfSameTraffic(question()) && !answers.error;
  const sections = embedded.is_dashboard ? dashboardSections(answers) : fileSections(data);
  const main = html("main", { "aria-busy": isBusy }, sections);
  const trouble =
    ["stalled", "lost", "silent"].includes(answers.status?.state) &&
    STATES[answers.status.state][0];
  document.title = joined(firing && "⚠ Robot spike firing", trouble, siteName(data), "footfall");
  patchChildren($("page"), [header(data, answers.status, firing), main, credit(data)], isRefresh);
}

// Show the view as it now is, and fetch what it lacks.
function follow() {
  render();
  const isUnderWay = isSame(question(), loading?.asked ?? answers.asked);
  if (embedded.is_dashboard && (!isUnderWay || (view.q && !answers.found))) load();
}

async function refresh() {
  const canWait = isAnswered(question()) && (document.hidden || view.q);
  if (!loading && !canWait) await load({ isRefresh: true });
}

async function repeat(step) {
  try {
    await step();
  } finally {
    setTimeout(repeat, REFRESH_MS, step);
  }
}

addEventListener("hashchange", () => {
  const before = view;
  view = viewInAddress();
  [typingError, operator.message, answers.found, answers.error] = ["", "", null, ""];
  follow();
  for (const each of document.forms) each.reset(); // so that its fields show the new view
  if ([...FILTERS, "spike", "q"].some((name) => view[name] !== before[name])) scrollTo(0, 0);
});
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    isPrinting = event === "beforeprint";
    render();
  });
}
addEventListener("resize", () => render(true));

render();
if (embedded.is_dashboard) {
  repeat(checkStatus);
  repeat(refresh);
}
