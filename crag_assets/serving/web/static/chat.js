const ATTITUDES = ["hates", "dislikes", "mentions", "likes", "loves"];
const ITEMS = 5;
const byId = (id) => document.getElementById(id);
let messages = [];

// Strings become text nodes, so no title or request is ever read as markup.
function make(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

async function call(path, body) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${byId("token").value}` };
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  byId("unlock").hidden = response.status !== 401;
  byId("ask").hidden = response.status === 401;
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error.message);
  return reply;
}

function understood(answer) {
  const chips = [
    ...answer.understood.map(({ title, year, attitude, remembered }) => {
      const text = `${ATTITUDES[attitude + 2]} ${title}${year ? ` (${year})` : ""}${remembered ? ", remembered" : ""}`;
      return make("span", `chip ${attitude > 0 ? "good" : attitude < 0 ? "bad" : ""}`, text);
    }),
    ...answer.wanted.map((wish) => make("span", "chip", wish)),
    ...answer.refused.map((genre) => make("span", "chip bad", `no ${genre}`)),
  ];
  const label = chips.length ? "Understood" : "No title or genre was recognised";
  return make("div", "chips", make("span", "label", label), ...chips);
}

function row({ title, year, genres, reasons }) {
  const name = make("div", "", make("span", "title", title), make("span", "year", year ? ` ${year}` : ""));
  return make(
    "li", "",
    make("div", "", name, make("div", "genres", genres.join(" · "))),
    make("ul", "reasons", ...reasons.map((reason) => make("li", "", reason))),
  );
}

async function ask(text) {
  if (!text.trim() || byId("send").disabled) return;
  const request = make("p", "request", text);
  const card = make("div", "answer", make("p", "waiting", "Thinking…"));
  const asked = [...messages, { role: "user", content: text }];
  byId("welcome").hidden = byId("send").disabled = byId("new").disabled = true;
  byId("text").value = "";
  byId("log").append(request, card);
  request.scrollIntoView();
  try {
    const user = new URLSearchParams(location.search).get("user") || null;
    const answer = await call("recommend", { messages: asked, n: ITEMS, user });
    messages = [...asked, { role: "assistant", content: answer.text }];
    const notices = answer.notices.map((notice) => make("p", "notice", notice));
    card.replaceChildren(understood(answer), make("ol", "items", ...answer.items.map(row)), ...notices);
    byId("text").placeholder = "Try “more”, or “not the second one”";
  } catch (error) {
    card.replaceChildren(make("p", "notice bad", error instanceof TypeError ? "The server did not answer." : error.message));
    byId("text").value ||= text;
  }
  byId("send").disabled = byId("new").disabled = false;
  request.scrollIntoView();
  byId("text").focus();
}

async function introduce() {
  try {
    const { experiment, system, model, note } = await call("health");
    byId("about").textContent = `${experiment} · ${system} · ${model ?? "no LLM"}`;
    byId("note").textContent = note;
  } catch {
    byId("about").textContent = byId("token").value ? "That token is wrong" : "Not connected";
  }
}

for (const [id, action] of Object.entries({ ask: () => ask(byId("text").value), unlock: introduce })) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}
for (const button of document.querySelectorAll("#welcome button")) button.onclick = () => ask(button.textContent);
byId("new").onclick = () => {
  messages = [];
  byId("log").replaceChildren();
  byId("welcome").hidden = false;
};
introduce();
