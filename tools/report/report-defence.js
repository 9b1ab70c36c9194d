// What is challenged or blocked, and the operator's controls.

const ORDERS = {
  allow: "Allow",
  block: "Block",
  human: "Correct: a person",
  robot: "Correct: a robot",
};
const DECIDED = {
  allow: "allowed",
  block: "to be blocked",
  human: "corrected: a person",
  robot: "corrected: a robot",
  lift: "challenges lifted",
};

// The token is kept in this tab's memory alone. `said` is the outcome of the last change.
const operator = { token: "", said: "", hasFailed: false };

async function decide(method, query) {
  try {
    // Without credentials, a wrong token brings no login prompt.
    const headers = { Authorization: `Bearer ${operator.token}` };
    const decision = await ask("v1/decisions", query, { method, headers, credentials: "omit" });
    const until =
      `until ${moment(secondsOf(decision.until))} ${zoneName()}. ` +
      "nginx follows with its next export.";
    const said =
      method === "DELETE"
        ? "The decision is removed."
        : `${decision.client ?? "All scopes"}: ${DECIDED[decision.action]}, ${until}`;
    Object.assign(operator, { said, hasFailed: false });
  } catch (error) {
    Object.assign(operator, { said: error.message, hasFailed: true });
  }
  await load();
}

// A form for decisions, with a button for each of `orders`.
function decisionForm(id, orders, client) {
  if (!embedded.takes_decisions) {
    return note(
      "To decide from this page, start footfall with http.token. Or run ",
      code(
        "footfall",
        "control",
        ...(client ? ["block", client] : ["lift"]),
        "--state",
        embedded.state ?? "DIR",
      ),
    );
  }
  const field = (label, attributes) =>
    html("label", {}, `${label} `, html("input", { autocomplete: "off", ...attributes }));
  return [
    form(
      { id, class: "bar controls" },
      (given) => decide("POST", { ...given, client }),
      html("button", { disabled: "", hidden: "" }), // so that Enter in a field decides nothing
      field("Token", {
        type: "password",
        size: 12,
        placeholder: operator.token ? "as given" : "http.token",
        input: (event) => {
          operator.token = event.target.value;
        },
      }),
      field("For", { name: "duration", size: 7, placeholder: client ? "1d, 12h…" : "1h, 30m…" }),
      field("Note", { name: "note", size: 16 }),
      Object.entries(orders).map(([value, text]) =>
        html("button", { name: "action", value }, text),
      ),
    ),
    operator.said &&
      html(
        "p",
        { class: operator.hasFailed ? "bad" : "good", role: "alert", "data-key": "said" },
        sentence(operator.said),
      ),
  ];
}

const decisionTable = (decisions) =>
  decisions.length > 0 &&
  table({
    id: "decisions",
    label: "decisions",
    rows: decisions,
    key: (row) => row.id,
    columns: [
      {
        title: "Decided on",
        value: (row) => row.client ?? "All scopes",
        show: (whom, row) => [whom, small(row.user_agent)],
      },
      {
        title: "Decision",
        value: (row) => DECIDED[row.action],
        show: (text, row) => [text, small(row.note)],
      },
      { title: "Until", value: (row) => secondsOf(row.until), show: moment, isTime: true },
      embedded.takes_decisions && {
        title: "Undo",
        value: (row) => row.id,
        isTime: true,
        show: (id) =>
          html("button", { type: "button", click: () => decide("DELETE", { id }) }, "Remove"),
      },
    ],
  });

function controls(dimension, client, decisions = []) {
  const orders = dimension === "client" ? ORDERS : picked(ORDERS, ["allow", "block"]);
  if (!isAddress(client.split("/")[0])) return false; // nginx knows neither a hash nor a host name
  return html(
    "div",
    { id: "controls" },
    html("h3", {}, "Overrule footfall"),
    decisionForm("decide", orders, client),
    decisionTable(decisions.filter((each) => each.client === client)),
  );
}

function challengesMet({ challenges, scopes, parties }) {
  const { refused, requests } = parties.at(-1);
  const { visitors, passed } = challenges ?? {};
  return html(
    "p",
    { id: "passed", class: "lead" },
    requests > 0 && [
      "In this period the server refused ",
      strong(count(refused)),
      ` of ${counted(requests, "request")}. `,
    ],
    visitors > 0 && [
      `Of ${counted(visitors, "visitor")} who met a challenge, `,
      strong(percent(passed, visitors)),
      ` passed (${count(passed)}).`,
    ],
    visitors === 0 && "Nobody met a challenge.",
    !challenges &&
      scopes.length > 0 &&
      "Nobody is challenged: with challenge.secret, newcomers in the scopes below would be.",
  );
}

function defenceSection(data) {
  const { scopes, listed, listed_counts: counts, decisions } = data;
  const lists = Object.entries(counts).map(
    ([action, entries]) => `${counted(entries, "entry", "entries")} to ${action}`,
  );
  const listedAs = (row) =>
    row.scope === "agent" ? "agent" : row.value.includes("/") ? "network" : "client";
  return section(
    "defence",
    "Challenged or blocked",
    challengesMet(data),
    scopes.length > 0 && [
      html("h3", {}, "Scopes that are on"),
      table({
        id: "scopes",
        label: "scopes",
        rows: scopes,
        key: (row) => row.summary,
        firstRows: 5,
        columns: [
          {
            title: "Scope",
            value: (row) => row.summary,
            show: (text, row) => [
              text,
              row.challenged ? listedTag("challenge") : tag("idle", "not acted on"),
            ],
          },
          { title: "Since", value: (row) => secondsOf(row.began), show: moment, isTime: true },
        ],
      }),
    ],
    html("h3", {}, "On the lists"),
    note(
      lists.length
        ? `${sentence(lists.join(", "))} They do not follow the period, ` +
            "and nginx acts on them only if it has footfall's export."
        : "No address, network or user agent is listed.",
    ),
    listed.length > 0 &&
      table({
        id: "listed",
        label: "lists",
        rows: listed,
        key: (row) => `${row.scope} ${row.value}`,
        firstRows: 5,
        lacking,
        columns: [
          {
            title: "Listed",
            value: (row) => row.value,
            show: (_, row) => [groupLink(listedAs(row), row, "value"), listedTag(row.action)],
          },
          {
            title: "As",
            value: (row) => kindName(row.kind),
            show: (kind, row) => [kind, small(!row.actor.includes(":") && row.actor)],
          },
          { title: "Until", value: (row) => row.until, show: moment, isTime: true },
        ],
      }),
    (decisions.length > 0 || embedded.is_dashboard) &&
      html(
        "div",
        { id: "controls" },
        html("h3", {}, "Your decisions"),
        decisionTable(decisions),
        embedded.is_dashboard && [
          note("To allow, block or correct somebody, open their address or network."),
          decisionForm("lift", { lift: "Lift all challenges" }),
        ],
      ),
  );
}
