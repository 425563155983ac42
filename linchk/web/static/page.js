import { examples } from "./examples.js";

const LARGEST_TABLE = 20e6;
const VERDICTS = {
  linear: "Linear in its parameters",
  reparameterizable: "Not linear as written, but linear in new coefficients",
  transformable: "Not linear as written, but linear after a transform",
  "partially-linear": "Linear in only some of its parameters",
  nonlinear: "Not linear",
};
const $ = (id) => document.getElementById(id);

let chosen = null; // the parameters, once the user has switched a name
let shown = []; // the parameters that the buttons show
let file = null;

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

async function post(job, body, signal) {
  try {
    return await (await fetch(`api/${job}`, { method: "POST", body: JSON.stringify(body), signal })).json();
  } catch {
    return { error: { message: "The server did not answer.", hint: "Is linchk serve still running?" } };
  }
}

// Runs `task` after a pause. A later call aborts an earlier one, so a stale reply never replaces a newer one.
function latest(task, pause) {
  let controller;
  return (...values) => {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    setTimeout(() => signal.aborted || task(signal, ...values), pause);
  };
}

function showError(box, error, formula) {
  box.hidden = !error;
  if (!error) return;
  box.replaceChildren(element("strong", error.message));
  if (error.span) {
    const [letters, [start, end]] = [Array.from(formula), error.span]; // spans count code points
    const excerpt = element("code", letters.slice(Math.max(0, start - 60), start).join(""));
    excerpt.append(element("mark", letters.slice(start, end).join("") || " "), letters.slice(end, end + 60).join(""));
    box.append(excerpt);
  }
  box.append(element("span", error.hint));
}

function showRoles(names, parameters) {
  const focused = document.activeElement.dataset?.name;
  shown = parameters;
  $("roles").replaceChildren(...names.slice(0, 60).map((name) => {
    const button = element("button", name);
    button.append(element("small", parameters.includes(name) ? "parameter" : "variable"));
    button.setAttribute("aria-pressed", parameters.includes(name));
    button.dataset.name = name;
    button.onclick = () => {
      chosen = shown = shown.includes(name) ? shown.filter((other) => other !== name) : [...shown, name];
      update();
    };
    return button;
  }));
  [...$("roles").children].find((button) => button.dataset.name === focused)?.focus();
}

const check = latest(async (signal, parameters) => {
  const formula = $("formula").value;
  const reply = formula.trim() ? await post("check", { formula, parameters }, signal) : {};
  if (signal.aborted) return;
  showError($("formula-error"), reply.error, formula);
  $("formula").setAttribute("aria-invalid", Boolean(reply.error));
  showRoles(reply.names ?? [], reply.parameters ?? []);
  $("verdict").hidden = !reply.verdict;
  $("verdict").textContent = VERDICTS[reply.verdict] ?? "";
  $("verdict").dataset.verdict = reply.verdict ?? "";
  for (const id of ["model", "working"]) {
    $(id).classList.toggle("stale", Boolean(reply.error));
    if (!reply.error) $(id).innerHTML = reply[id] ?? ""; // the server escapes all text
  }
}, 80);

async function withTable(job, signal) {
  const blob = file ?? new Blob([$("table").value]);
  if (blob.size > LARGEST_TABLE) {
    return { error: { message: "The table is larger than 20 MB.", hint: "Use linchk fit on the command line." } };
  }
  const address = await new Promise((resolve) => {
    const reader = new FileReader();
    reader.onloadend = () => resolve(reader.result ?? "");
    reader.readAsDataURL(blob);
  });
  const sheet = $("sheet-choice").hidden ? null : $("sheet").value;
  return post(job, { formula: $("formula").value, parameters: chosen, sheet, table: address.split(",")[1] ?? "" }, signal);
}

const fit = latest(async (signal) => {
  const ready = $("formula").value.trim() && (file || $("table").value.trim());
  $("busy").hidden = !ready;
  const reply = ready ? await withTable("fit", signal) : {};
  if (signal.aborted) return;
  $("busy").hidden = true;
  const repeated = !$("formula-error").hidden && $("formula-error").firstChild.textContent === reply.error?.message;
  showError($("data-error"), repeated ? null : reply.error, $("formula").value);
  for (const id of ["fit", "matrix"]) {
    $(`${id}-panel`).hidden = !reply[id];
    $(`${id}-panel`).classList.remove("stale");
    $(id).innerHTML = reply[id] ?? "";
  }
  // The table's columns settle the roles better than convention does.
  if (reply.parameters && String(reply.parameters) !== String(shown)) check(reply.parameters);
}, 350);

function refit() {
  for (const id of ["fit-panel", "matrix-panel"]) $(id).classList.add("stale");
  fit();
}

function update() {
  const state = new URLSearchParams({ formula: $("formula").value });
  for (const name of chosen ?? []) state.append("parameter", name);
  history.replaceState(null, "", `#${state}`);
  check(chosen);
  refit();
}

function restore() {
  const state = new URLSearchParams(location.hash.slice(1));
  $("formula").value = state.get("formula") ?? $("formula").placeholder;
  chosen = state.has("parameter") ? state.getAll("parameter") : null;
  update();
}

function useTable(picked, text) {
  file = picked;
  if (!picked) $("file").value = "";
  if (text !== undefined) $("table").value = text;
  $("sheet-choice").hidden = !/\.(xlsx?|ods)$/i.test(picked?.name ?? "");
  refit();
}

async function download(job, name, type) {
  const reply = await withTable(job);
  showError($("data-error"), reply.error, $("formula").value);
  if (reply.error) return;
  const link = Object.assign(element("a", ""), { href: URL.createObjectURL(new Blob([reply.file], { type })), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

$("formula").oninput = () => {
  chosen = null;
  $("examples").value = "";
  update();
};
$("examples").append(...Object.keys(examples).map((name) => element("option", name)));
$("examples").onchange = () => {
  const [formula, table] = examples[$("examples").value] ?? [$("formula").value];
  const ownData = file || ($("table").value && !Object.values(examples).some(([, text]) => text === $("table").value));
  $("formula").value = formula;
  chosen = null;
  if (!ownData) useTable(null, table ?? "");
  update();
};
$("table").oninput = () => useTable(null);
$("file").onchange = () => useTable($("file").files[0] ?? null, "");
$("sheet").oninput = refit;
$("get-matrix").onclick = () => download("matrix", "design-matrix.csv", "text/csv");
$("get-report").onclick = () => download("report", "report.html", "text/html");
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("data").classList.add("dropping");
};
document.ondragleave = () => $("data").classList.remove("dropping");
document.ondrop = (event) => {
  $("data").classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  $("file").files = event.dataTransfer.files;
  useTable(event.dataTransfer.files[0], "");
};
onhashchange = restore;
restore();
