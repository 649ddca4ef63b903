// The comparing page. The address holds every choice, and the page is drawn from the address alone.
"use strict";

const { methods, metrics, tasks, suites } = CRLBENCH;
const byId = (id) => document.getElementById(id);
const table = document.querySelector(".grid");
const named = (list, name) => list.find((item) => item.name === name);
const under = (pairs, key) => pairs.find(([own]) => own === key)?.[1];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function readView() {
  const address = new URLSearchParams(location.hash.slice(1));
  const task = named(tasks, address.get("task"));
  const suite = task ? undefined : (named(suites, address.get("on")) ?? suites[0]);
  const shown = task ? [task] : suite.tasks.map((place) => tasks[place]);
  const metric = named(metrics, address.get("metric"));
  const offered = (suite?.methods ?? Object.keys(under(task.columns, task.metric)).map(Number)).filter((m) => !methods[m].reference);
  const picked = address.getAll("method");
  const chosen = offered.filter((m) => !picked.length || picked.includes(methods[m].name));
  const asked = [["task", task], ["on", suite], ["metric", metric]];
  const unknown = asked.filter(([key, found]) => address.get(key) && found?.name !== address.get(key)).map(([key]) => address.get(key));
  unknown.push(...picked.filter((name) => name && !offered.some((m) => methods[m].name === name)));
  const columns = shown.map((own) => under(own.columns, metric?.name ?? own.metric));
  const overall = suite && under(suite.overall, metric?.name ?? "");
  const times = (suite ?? task).times;
  return { task, suite, shown, metric, offered, chosen, unknown, columns, overall, times, sort: address.get("sort") ?? "" };
}

function go(changes) {
  const address = new URLSearchParams(location.hash.slice(1));
  for (const [key, values] of Object.entries(changes)) {
    address.delete(key);
    values.forEach((value) => address.append(key, value));
  }
  location.hash = address;
}

const isLower = (view, task) => (view.metric ?? named(metrics, task.metric)).lower;

function inOrder(view) {
  const at = view.sort ? view.shown.findIndex((task) => `task:${task.name}` === view.sort) : view.task ? 0 : -1;
  const merit = (m) => {
    if (view.sort === "time") return -view.times[m]?.[1];
    if (at < 0) return Number(view.overall?.[m]?.[0]);
    return Number(view.columns[at]?.[m]?.[0]) * (isLower(view, view.shown[at]) ? -1 : 1);
  };
  const known = (m) => (Number.isNaN(merit(m)) ? -Number.MAX_VALUE : merit(m));
  return [...view.chosen].sort((a, b) => known(b) - known(a));
}

function scoreCell(view, at, m) {
  const cell = view.columns[at]?.[m];
  if (!cell) return element("td", { className: "none" }, view.shown[at].absent[m] ?? "no such score");
  const [text, signs, shade, best] = cell;
  return element("td", { className: `score s${shade}${best ? " best" : ""}` }, text, element("span", { className: "sign" }, signs));
}

function drawTable(view) {
  const number = (...children) => element("td", { className: "n" }, ...children);
  const heading = (className, text, sort, ...more) => {
    const button = element("button", { id: `sort-${sort}`, title: "Sort by this", onclick: () => go({ sort: sort ? [sort] : [] }) }, text);
    const made = element("th", { scope: "col", className }, button, ...more);
    if (sort === view.sort) made.setAttribute("aria-sort", "other");
    return made;
  };
  const head = [element("th", { scope: "col" }, "Method")];
  if (view.overall) head.push(heading("n", "Overall", ""), element("th", { scope: "col", className: "n" }, "Rank"));
  const lead = head.length;
  for (const task of view.shown) {
    head.push(heading("task", task.name, `task:${task.name}`, ...(isLower(view, task) ? [element("small", {}, "lower is better")] : [])));
  }
  head.push(heading("n", "Fit (s)", "time"));
  const body = inOrder(view).map((m) => {
    const [{ name, page }, tags] = [methods[m], (view.suite ?? view.task).tags[m] ?? []];
    const [score, interval, rank] = view.overall?.[m] ?? ["–", "", "–"];
    const label = [element("a", { href: page.split("/").map(encodeURIComponent).join("/") }, name)];
    label.push(...tags.flatMap((tag) => [" ", element("span", { className: "tag" }, tag)]));
    const totals = view.overall ? [number(score, element("small", {}, interval)), number(rank)] : [];
    const scores = view.shown.map((_, at) => scoreCell(view, at, m));
    return element("tr", {}, element("th", { scope: "row" }, ...label), ...totals, ...scores, number(view.times[m]?.[0] ?? "–"));
  });
  const ends = Object.entries({ Floor: () => methods.indexOf(named(methods, "raw")), Ceiling: (task) => task.ceiling }).map(([label, row]) => {
    const scores = view.shown.map((task, at) => element("td", { className: "score" }, view.columns[at]?.[row(task)]?.[0] ?? "–"));
    return element("tr", {}, element("th", { scope: "row" }, label), ...Array.from({ length: lead - 1 }, () => number()), ...scores, number());
  });
  table.replaceChildren(element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body), element("tfoot", {}, ...ends));
}

function drawControls(view) {
  byId("on").value = view.task ? `task=${view.task.name}` : `on=${view.suite.name}`;
  const present = metrics.filter((metric) => metric === view.metric || view.shown.some((task) => under(task.columns, metric.name)));
  byId("metric").replaceChildren(new Option("The one that each task ranks by", ""), ...present.map(({ name }) => new Option(name, name)));
  byId("metric").value = view.metric?.name ?? "";
  // An empty name stands for no method, since an address without any means all.
  const pick = (chosen) => go({ method: chosen.length === view.offered.length ? [] : chosen.length ? chosen.map((m) => methods[m].name) : [""] });
  const boxes = view.offered.map((m) => {
    const checked = view.chosen.includes(m);
    const onchange = () => pick(checked ? view.chosen.filter((other) => other !== m) : [...view.chosen, m]);
    return element("label", {}, element("input", { type: "checkbox", id: `method-${m}`, checked, onchange }), methods[m].name);
  });
  const buttons = Object.entries({ All: view.offered, None: [] }).map(([text, chosen]) => element("button", { id: `pick-${text}`, onclick: () => pick(chosen) }, text));
  byId("methods").replaceChildren(...buttons, ...boxes);
}

function drawWords(view) {
  const having = view.columns.filter(Boolean).length;
  const notices = [];
  if (having < view.shown.length) {
    const lacking = view.task ? "This task lacks" : `Only ${having} of the ${view.shown.length} tasks have`;
    notices.push(`${lacking} ${view.metric.name}${view.task ? "" : ", so there is no overall score in it"}.`);
  }
  if (view.suite?.missing) notices.push(`This folder lacks ${view.suite.missing} of the suite's tasks, so this is not its ranking.`);
  if (view.unknown.length) notices.push(`Asked for, but not among these results: ${view.unknown.join(", ")}.`);
  Object.assign(byId("notice"), { textContent: notices.join(" "), hidden: !notices.length });
  const used = view.metric ? [view.metric] : metrics.filter(({ name }) => view.shown.some((task) => task.metric === name));
  const term = ([name, text]) => element("div", {}, element("dt", {}, name), element("dd", {}, text.replaceAll("`", "")));
  byId("definition").replaceChildren(...[...new Map(used.flatMap(({ terms }) => terms))].map(term));

  const selection = view.suite?.selection ?? `--task ${view.task.quoted}`;
  const start = `crlbench compare ${selection}${view.metric ? ` --metric ${view.metric.quoted}` : ""}`;
  const quoted = view.chosen.map((m) => methods[m].quoted);
  const lines = [`${start}${quoted.length < view.offered.length ? quoted.map((name) => ` --method ${name}`).join("") : ""} --format latex`];
  if (quoted.length === 2) lines.push("# Wins, ties and losses, head to head:", `${start} --versus ${quoted.join(" ")}`);
  byId("command").textContent = lines.join("\n");
}

function plot(view) {
  const scores = view.task ? view.columns[0] : view.overall;
  const points = view.chosen.filter((m) => scores?.[m] && view.times[m]).map((m) => ({
    name: methods[m].name,
    score: Number(scores[m][0]),
    seconds: view.times[m][1],
    whole: view.columns.every((column) => column?.[m]),
  }));
  const title = view.task ? (view.metric?.name ?? view.task.metric) : "Overall";
  drawChart(byId("chart"), points, title, Boolean(view.task) && isLower(view, view.task));
}

function draw() {
  const [view, focused] = [readView(), document.activeElement.id];
  [drawControls, drawTable, drawWords, plot].forEach((part) => part(view));
  byId(focused)?.focus();
  [table.parentElement, byId("methods")].forEach(makeOneStop);
}

if (suites.length) {
  for (const [label, key, list] of [["Tracks and suites", "on", suites], ["Single tasks", "task", tasks]]) {
    byId("on").append(element("optgroup", { label }, ...list.map(({ name }) => new Option(name, `${key}=${name}`))));
  }
  byId("on").onchange = ({ target }) => {
    const [key, ...name] = target.value.split("=");
    go({ on: [], task: [], method: [], sort: [], [key]: [name.join("=")] });
  };
  byId("metric").onchange = ({ target }) => go({ metric: target.value ? [target.value] : [] });
  // The link that skips to the content must not replace the choices in the address.
  document.querySelector(".skip").onclick = (event) => (event.preventDefault(), byId("on").focus());
  byId("picker").open = innerWidth > 800; // On a phone the scores come first.
  addEventListener("hashchange", draw);
  addEventListener("resize", () => plot(readView()));
  draw();
}
