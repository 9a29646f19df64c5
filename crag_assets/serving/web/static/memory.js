// The sign that memory is on, and the dialog that shows and erases what is remembered.
import { call } from "./api.js";
import { button, byId, make } from "./view.js";

export const user = new URLSearchParams(location.search).get("user") || null;
const path = user && `users/${encodeURIComponent(user)}`;
const say = (text) => (byId("memory-status").textContent = text);

async function show(news = "") {
  try {
    const { tastes } = await call(path);
    byId("tastes").replaceChildren(...tastes.map(tasteView));
    say(`${news} ${tastes.length ? "These tastes steer your suggestions." : "Nothing is remembered."}`);
  } catch (error) {
    byId("tastes").replaceChildren();
    say(`${news} ${error.message}`);
  }
}

function tasteView({ name, phrase }) {
  const eraser = button("Erase", () => erase(`${path}?taste=${encodeURIComponent(name)}`, `Erased: ${phrase}.`));
  eraser.setAttribute("aria-label", `Erase: ${phrase}`);
  return make("li", "bar", make("span", "", phrase), eraser);
}

async function erase(target, news) {
  say("Erasing…");
  try {
    await call(target, { method: "DELETE" });
  } catch (error) {
    return say(`It may not have been erased. ${error.message}`);
  }
  byId("close").focus();
  await show(news);
}

export function setUpMemory(endChat) {
  byId("with-memory").hidden = !user;
  byId("without-memory").hidden = Boolean(user);
  if (user) {
    byId("memory").textContent = `Memory on: ${user}`;
    byId("memory").className = "on";
    byId("whose").textContent = `Memory for ${user}`;
  }
  byId("memory").onclick = () => {
    byId("remembered").showModal();
    if (!user) return;
    say("Looking…");
    show();
  };
  byId("close").onclick = () => byId("remembered").close();
  byId("erase-all").onclick = () => {
    endChat();
    erase(path, "Erased.");
  };
  byId("remember").onsubmit = (event) => {
    event.preventDefault();
    location.search = new URLSearchParams({ user: byId("name").value.trim() });
  };
}
