// Elements for what the server says, in the server's words.
export const byId = (id) => document.getElementById(id);

// Strings become text nodes, so no title or request is ever read as markup.
export function make(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

export const button = (text, onclick) => Object.assign(make("button", "", text), { type: "button", onclick });

export function requestView(text) {
  return Object.assign(make("p", "request", text), { dir: "auto" });
}

export function answerView({ reply, understanding, items, notices }) {
  const chips = understanding.map((phrase) => make("span", `chip ${tone(phrase)}`, phrase));
  return [
    reply && make("p", "reply", reply),
    chips.length && make("div", "chips", make("span", "label", "Understood"), ...chips),
    ...notices.map((notice) => make("p", "notice", notice)),
    items.length && make("ol", "items", ...items.map(itemView)),
  ].filter(Boolean);
}

const tone = (phrase) => (/^(loves|likes) /.test(phrase) ? "good" : /^(hates|dislikes|no|not|nothing) /.test(phrase) ? "bad" : "");

function itemView({ title, year, genres, reasons }) {
  const name = make("div", "", make("span", "title", title), year && make("span", "year", ` ${year}`));
  return make(
    "li", "",
    make("div", "", name, make("div", "genres", genres.join(" · "))),
    reasons.length && make("ul", "reasons", ...reasons.map((reason) => make("li", "", reason))),
  );
}
