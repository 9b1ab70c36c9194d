// What is challenged or blocked, and the operator's controls.

const ACTIONS = {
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

// The token is kept in this tab's memory alone. `message` is the outcome of the last change.
const operator = { token: "", message: "", hasFailed: false };

async function decide(method, query) {
  try {
    // Without credentials, a wrong token brings no login prompt.
    const headers = { Authorization: `Bearer ${operator.token}` };
    const decision = await ask("v1/decisions", query, { method, headers, credentials: "omit" });
    const until =
      `until ${moment(secondsOf(decision.until))} ${zoneName()}. ` +
      "nginx follows with its next export.";
    const message =
      method === "DELETE"
        ? "The decision is removed."
        : `${decision.client ?? "All scopes"}: ${DECIDED[decision.action]}, ${until}`;
    Object.assign(operator, { message, hasFailed: false });
  } catch (error) {
    Object.assign(operator, { message: error.message, hasFailed: true });
  }
  await load();
}

// A form for decisions, with a button for each of `actions`.
function decisionForm(id, actions, client) {
  if (!embedded.takes_decisions) {
    const action = client ? ["block", client] : ["lift"];
    return note(
      "To decide from this page, start footfall with http.token. Or run ",
      code("footfall", "control", ...action, "--state", embedded.state ?? "DIR"),
    );
  }
  return [
    form(
      { id, class: "bar controls" },
      (given) => decide("POST", { ...given, client }),
      html("button", { disabled: "", hidden: "" }), // so that Enter in a field decides nothing
      field("Token", {
        type: "password",
        size: 12,
        placeholder: operator.token ? "as given" : "http.token",
        input: (event) => (operator.token = event.target.value),
      }),
      field("For", { name: "duration", size: 7, placeholder: client ? "1d, 12h…" : "1h, 30m…" }),
      field("Note", { name: "note", size: 16 }),
      Object.entries(actions).map(([value, text]) =>
        html("button", { name: "action", value }, text),
      ),
    ),
    operator.message &&
      html(
        "p",
        { class: operator.hasFailed ? "bad" : "good", role: "alert", "data-key": "message" },
        sentence(operator.message),
      ),
  ];
}

const removeButton = (id) => button("Remove", () => decide("DELETE", { id }));

const decisionTable = (decisions) =>
  decisions.length > 0 &&
  table({
    id: "decisions",
    rows: decisions,
    key: "id",
    columns: [
      texts(
        "Decided on",
        (row) => row.client ?? "All scopes",
        (whom, row) => [whom, small(row.user_agent)],
      ),
      texts(
        "Decision",
        (row) => DECIDED[row.action],
        (text, row) => [text, small(row.note)],
      ),
      times("Until", (row) => secondsOf(row.until)),
      embedded.takes_decisions && texts("Undo", "id", removeButton, { isTime: true }),
    ],
  });

function controls(dimension, client, decisions = []) {
  const actions = dimension === "client" ? ACTIONS : picked(ACTIONS, ["allow", "block"]);
  if (!isAddress(client.split("/")[0])) return false; // nginx knows neither a hash nor a host name
  return html(
    "div",
    { id: "controls" },
    subheading("Overrule footfall"),
    decisionForm("decide", actions, client),
    decisionTable(decisions.filter((each) => each.client === client)),
  );
}

function challengeResults(data) {
  const { challenges, scopes } = data;
  const { refused, requests } = totalOf(data);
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
    challengeResults(data),
    scopes.length > 0 && [
      subheading("Scopes that are on"),
      table({
        id: "scopes",
        rows: scopes,
        key: "summary",
        firstRows: 5,
        columns: [
          texts("Scope", "summary", (text, row) => [
            text,
            row.challenged ? listedTag("challenge") : tag("idle", "not acted on"),
          ]),
          times("Since", (row) => secondsOf(row.began)),
        ],
      }),
    ],
    subheading("On the lists"),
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
        whereToLook,
        columns: [
          texts("Listed", "value", (_, row) => [
            groupLink(listedAs(row), row, "value"),
            listedTag(row.action),
          ]),
          texts(
            "As",
            (row) => kindName(row.kind),
            (kind, row) => [kind, small(!row.actor.includes(":") && row.actor)],
          ),
          times("Until", "until"),
        ],
      }),
    (decisions.length > 0 || embedded.is_dashboard) &&
      html(
        "div",
        { id: "controls" },
        subheading("Your decisions"),
        decisionTable(decisions),
        embedded.is_dashboard && [
          note("To allow, block or correct somebody, open their address or network."),
          decisionForm("lift", { lift: "Lift all challenges" }),
        ],
      ),
  );
}
