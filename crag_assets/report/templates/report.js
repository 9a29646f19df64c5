// The exports and the view of single turns. Data reaches the page only as text nodes.

const $ = (id) => document.getElementById(id);
const CUTOFF = 10;
const LISTED_AT_ONCE = 100;
const STEPS = {
  query: "Retrieved from",
  retrieved: "Retrieved",
  listed: "Listed by the model",
  reranked: "Reranked",
  final: "Final list, as scored",
  answer: "Answer",
  summary: "Summary",
  judged: "The judge's grades",
};

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter((child) => child !== null && child !== ""));
  return element;
}

function button(onclick, ...children) {
  return Object.assign(make("button", "", ...children), { onclick });
}

function press(parent, chosen) {
  for (const each of parent.children) each.ariaPressed = each === chosen;
}

async function unpack(id) {
  const bytes = Uint8Array.from(atob($(id).textContent), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function save(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

function entry([rank, text, note, isTarget], step) {
  const isOut = ["dropped", "passed over", "unmatched"].includes(note);
  const kind = isTarget ? (step === "final" && rank <= CUTOFF ? "hit" : "target") : "";
  const remark = note && note !== "kept" ? make("small", "", note) : null;
  const title = make("span", "", isTarget ? "★ " : "", text ?? "");
  return make("li", `${kind} ${isOut ? "out" : ""}`, make("i", "", rank || ""), title, remark);
}

function steps(own) {
  if (!own) return [make("p", "aside", "The page has no room for this variant's lists. `crag sql trace` shows them.")];
  const unknown = Object.keys(own).filter((step) => !(step in STEPS) && step !== "reply");
  const lists = Object.keys(STEPS)
    .flatMap((step) => (step === "final" ? [...unknown, step] : [step]))
    .filter((step) => own[step])
    .map((step) => {
      const entries = own[step].map((row) => entry(row, step));
      return make("div", step in STEPS ? step : "", make("h4", "", STEPS[step] ?? step), make("ol", "", ...entries));
    });
  const replies = (own.reply ?? []).map(([, text, stage]) =>
    make("details", "", make("summary", "", `Raw reply: ${data.stages[stage] ?? stage}`), make("pre", "", text ?? "")),
  );
  return [make("div", "steps", ...lists), ...replies];
}

function outcome([title, what, stage, rank], _, all) {
  const where = what === "failed" ? ` at ${data.stages[stage] ?? stage}` : rank ? `, at rank ${rank}` : "";
  return make("span", what === "found" ? "hit" : "", all.length > 1 ? `${title}: ` : "", what, where);
}

let chosenVariant, chosenTurn;

async function show(turn) {
  chosenTurn = turn;
  const batch = Math.floor(turn.place / data.batch);
  const traced = (await (batches[batch] ??= unpack(`batch-${batch}`)))[turn.place % data.batch];
  if (chosenTurn !== turn) return;
  const said = turn.dialogue.map(([, text, who]) =>
    make("p", who === "recommender" ? "reply" : "", make("small", "", who), text ?? ""),
  );
  if (turn.dialogue[0]?.[0] > 1) said.unshift(make("p", "aside", "`crag sql trace` shows the earlier messages too."));
  const body = make("div", "");
  const tabs = make("div", "tabs");
  const places = Object.keys({ ...turn.outcomes, ...traced });
  for (const place of places) {
    const choose = () => {
      chosenVariant = place;
      press(tabs, tab);
      body.replaceChildren(...steps(traced[place]));
    };
    const tab = button(choose, make("b", "", data.variants[place]), ...(turn.outcomes[place] ?? []).map(outcome));
    tabs.append(tab);
  }
  const dialogue = make("div", "dialogue", ...said);
  const targets = make("ol", "targets", ...turn.target.map(([, ...rest]) => entry([null, ...rest])));
  $("turn").replaceChildren(make("h4", "", turn.id), dialogue, make("h4", "", "Targets"), targets, tabs, body);
  dialogue.scrollTop = dialogue.scrollHeight;
  tabs.children[Math.max(0, places.indexOf(chosenVariant))]?.click();
}

// Lower case without accents or punctuation, between spaces, so that a search finds whole words.
function plain(text) {
  return ` ${text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ").trim()} `;
}

// Whole words count first. Failing that, any part of a word does, as for a text without spaces.
function holdingWords(query) {
  const holds = (words) => (turn) => {
    turn.words ??= plain([turn.id, ...[...turn.dialogue, ...turn.target].map(([, text]) => text)].join(" "));
    return words.every((word) => turn.words.includes(word));
  };
  const words = query.trim().split(" ");
  const whole = data.turns.filter(holds(words.map((word) => ` ${word} `)));
  return whole.length ? whole : data.turns.filter(holds(words));
}

// A title matches with or without its year and its first article.
function spellings(title) {
  const forms = [title, title.replace(/\(\d{4}\)$/, "")].map(plain);
  return [...forms, ...forms.map((form) => form.replace(/^ (the|an?) /, " "))];
}

// The turns that have the title as a target come before those whose dialogue names it.
function namingTitle(query) {
  const targeting = data.turns.filter((turn) =>
    (turn.targetTitles ??= turn.target.flatMap(([, text]) => spellings(text ?? ""))).includes(query),
  );
  const naming = data.turns.filter((turn) => (turn.titles ??= (turn.named ?? []).flatMap(spellings)).includes(query));
  return [...new Set([...targeting, ...naming])];
}

function passesFilters(turn) {
  const [variant, wanted] = [$("variant").value, $("outcome").value];
  const outcomes = variant ? (turn.outcomes[variant] ?? []) : Object.values(turn.outcomes).flat();
  return !(variant || wanted) || outcomes.some(([, what]) => !wanted || what === wanted);
}

function search(asWords) {
  const typed = $("search").value.trim();
  const query = plain(typed);
  const byId = data.turns.filter((turn) => turn.id === typed);
  const byTitle = query.trim() && !asWords ? namingTitle(query) : [];
  const exact = byId.length ? byId : byTitle;
  const found = (exact.length ? exact : query.trim() ? holdingWords(query) : data.turns).filter(passesFilters);
  const total = data.turns.length.toLocaleString("en");
  $("found").replaceChildren(`${found.length.toLocaleString("en")} of ${total}`);
  if (byTitle.length) $("found").append(" name that title. ", button(() => search(true), "Search it as words"));
  $("matches").replaceChildren();
  list(found);
  chosenTurn = null;
  if (found.length) $("matches").firstChild.click();
  else $("turn").replaceChildren(make("p", "aside", `None of the ${total} turns in this page matches.`));
}

function list(turns) {
  for (const turn of turns.slice(0, LISTED_AT_ONCE)) {
    const asked = turn.dialogue.filter(([, , who]) => who !== "recommender").map(([, text]) => text ?? "");
    const request = asked.sort((a, b) => b.length - a.length)[0] ?? turn.id;
    const choose = () => {
      press($("matches"), row);
      show(turn);
    };
    const row = button(choose, make("span", "", request), make("small", "", turn.target.map(([, text]) => text).join(", ")));
    $("matches").append(row);
  }
  const rest = turns.slice(LISTED_AT_ONCE);
  const more = button(() => {
    more.remove();
    list(rest);
  }, make("b", "", `Show more (${rest.length.toLocaleString("en")} left)`));
  if (rest.length) $("matches").append(more);
}

const data = await unpack("data");
const batches = [];

for (const each of document.querySelectorAll("[data-file]")) {
  each.onclick = () => save(each.dataset.file, data.exports[each.dataset.file]);
}

if (data.turns.length) {
  data.turns.forEach((turn, place) => Object.assign(turn, { place }));
  const outcomes = new Set(data.turns.flatMap((turn) => Object.values(turn.outcomes).flat()).map(([, what]) => what));
  $("variant").append(new Option("Any system", ""), ...data.variants.map((name, place) => new Option(name, place)));
  $("outcome").append(new Option("Any outcome", ""), ...[...outcomes].sort().map((what) => new Option(what)));
  $("search").oninput = $("outcome").onchange = () => search();
  $("variant").onchange = () => {
    chosenVariant = $("variant").value;
    search();
  };
  search();
}
