// The conversation. It lasts as long as the tab does, apart for each user, and the server keeps none of it.
import { SECONDS, access, call, parsed } from "./api.js";
import { setUpMemory, user } from "./memory.js";
import { answerView, button, byId, make, requestView } from "./view.js";

const ITEMS = 5;
const SECONDS_FOR_A_MODEL = 180;
const CHAT = `crag ${location.pathname} chat ${user ?? ""}`;
const TOKEN = `crag ${location.pathname} token`;

// A browser may forbid storage, or have none left. The chat then works, but does not outlast a reload.
function stored(action) {
  try {
    return action(sessionStorage);
  } catch {
    return null;
  }
}

// Each turn is a `request` with its `answer`. Only the last may lack one.
let turns = parsed(stored((storage) => storage.getItem(CHAT))) ?? [];
let seconds = SECONDS;
let waiting = null;

function save() {
  stored((storage) => storage.setItem(CHAT, JSON.stringify(turns)));
  byId("welcome").hidden = turns.length > 0;
  byId("text").placeholder = turns.at(-1)?.answer?.items.length ? "Try “more”" : "Ask for something";
}

function addTurn({ request, answer }) {
  const view = answer ? answerView(answer) : [failure(request, "The page was left before the answer came.")];
  const card = make("div", "answer", ...view);
  byId("log").append(make("section", "turn", requestView(request), card));
  return card;
}

function failure(request, message) {
  return make("div", "bar", make("p", "notice bad", message), button("Try again", () => ask(request)));
}

const showLastTurn = () => byId("log").lastElementChild?.scrollIntoView();

// On a phone, the keyboard would cover the answer.
const offerKeyboard = () => (matchMedia("(pointer: coarse)").matches ? byId("text").blur() : byId("text").focus());

async function ask(request) {
  if (waiting) return;
  if (turns.length && !turns.at(-1).answer) {
    turns.pop();
    byId("log").lastElementChild.remove();
  }
  const earlier = turns.flatMap((turn) => [
    { role: "user", content: turn.request },
    { role: "assistant", content: turn.answer.text },
  ]);
  const body = { messages: [...earlier, { role: "user", content: request }], n: ITEMS, user };
  const turn = { request };
  const card = addTurn(turn);
  const stop = (waiting = new AbortController());
  const stopper = button("Stop", () => stop.abort(new Error("Stopped.")));
  card.replaceChildren(make("div", "bar", make("p", "waiting", "Thinking…"), stopper));
  turns.push(turn);
  save();
  byId("send").disabled = true;
  offerKeyboard();
  showLastTurn();
  try {
    turn.answer = await call("recommend", { method: "POST", body, seconds, stop });
    card.replaceChildren(...answerView(turn.answer));
  } catch (error) {
    delete turn.answer;
    card.replaceChildren(failure(request, error.message));
  }
  save();
  waiting = null;
  byId("send").disabled = false;
  if (document.activeElement === document.body) offerKeyboard();
  showLastTurn();
  if (byId("about").className) introduce();
}

function endChat() {
  waiting?.abort();
  turns = [];
  byId("log").replaceChildren();
  save();
}

async function introduce() {
  try {
    const { experiment, system, model, note } = await call("health");
    Object.assign(byId("about"), { className: "", textContent: `${experiment} · ${system} · ${model ?? "no LLM"}` });
    byId("note").textContent = note;
    seconds = model ? SECONDS_FOR_A_MODEL : SECONDS;
  } catch (error) {
    Object.assign(byId("about"), { className: "bad", textContent: error.message });
  }
}

access.token = stored((storage) => storage.getItem(TOKEN)) ?? "";
access.onChecked = (isAllowed) => {
  if (byId("unlock").hidden === isAllowed) return;
  byId("unlock").hidden = isAllowed;
  byId("ask").hidden = !isAllowed;
  byId(isAllowed ? "text" : "token").focus();
};
byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  access.token = byId("token").value.trim();
  stored((storage) => storage.setItem(TOKEN, access.token));
  introduce();
};
byId("ask").onsubmit = (event) => {
  event.preventDefault();
  const request = byId("text").value.trim();
  if (!request || waiting) return;
  byId("text").value = "";
  ask(request);
};
byId("new").onclick = () => {
  endChat();
  offerKeyboard();
};
for (const example of document.querySelectorAll("#welcome button")) example.onclick = () => ask(example.textContent);
setUpMemory(endChat);
turns.forEach(addTurn);
save();
showLastTurn();
introduce();
