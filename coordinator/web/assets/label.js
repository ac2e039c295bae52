// The labelling page: its keys, and what it shows. Names only ever become text nodes.

import { call, trouble } from "./api.js";
import { Seat } from "./seat.js";
import * as sound from "./sound.js";

/** The classes' keys: the digits, then the letters that mean nothing else. */
const KEYS = [..."1234567890qwertyiopsdfghjklxcvbnm"];
/** With more classes than this, they can be found by name. */
const FEW = 10;
const ANSWERS_SHOWN = 5;
/** After this long without a key, the cards go to others. */
const AWAY_MS = 5 * 60 * 1000;

const $ = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const count = (number, one, many) => `${number} ${number === 1 ? one : many}`;
const time = (seconds) => {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
};

let desk, seat, awayTimer;
/** The card on the screen, its sound once that is here, and whether it has been played. */
let shown = {};
/** The sound of each card in the hand, as a promise. */
let sounds = new Map();

/** The classes that the card on the screen can have, each with its key. */
function choices() {
  if (shown.card.id.has !== null) return [{ name: "yes", key: "y" }, { name: "no", key: "n" }];
  return desk.classes.map((name, index) => ({ name, key: KEYS[index] }));
}

/** Those that match the search, an exact match first. */
function found() {
  const wanted = $("find").value.trim().toLowerCase();
  const isExact = ({ name }) => name.toLowerCase() === wanted;
  return choices().filter(({ name }) => name.toLowerCase().includes(wanted)).sort((a, b) => isExact(b) - isExact(a));
}

function play(whole) {
  if (!shown.sound) return;
  shown.heard = sound.isAudible();
  if (shown.heard) sound.play(shown.sound, whole);
  $("prompt").hidden = shown.heard;
}

/** Nobody labels what they have not heard: the key then plays it. A clip that cannot be played can be "unsure". */
function answer(reply, words) {
  if (shown.heard || (shown.broken && reply.unsure)) seat.answer(reply, words);
  else listen(false);
}

const choose = (name) => answer({ class: name }, name);

async function listen(whole) {
  if (!sound.isAudible()) await sound.unmute();
  play(whole);
}

const ACTIONS = new Map([
  [" ", () => listen(false)],
  ["a", () => listen(true)],
  ["u", () => answer({ unsure: {} }, "unsure")],
  ["z", () => seat.undo()],
  ["backspace", () => seat.undo()],
  ["/", () => $("find").focus()],
]);

function act(action) {
  clearTimeout(awayTimer);
  awayTimer = setTimeout(() => seat.setAway(true), AWAY_MS);
  if (seat.away) seat.setAway(false);
  else action();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === $("find")) {
    if (event.key === "Enter" && $("find").value && found().length > 0) act(() => choose(found()[0].name));
    if (event.key === "Enter" || event.key === "Escape") $("find").blur();
    return;
  }
  const typed = event.key.toLowerCase();
  // Some layouts have their digits on shifted keys.
  const key = ACTIONS.has(typed) ? typed : (/^Digit(\d)$/.exec(event.code)?.[1] ?? typed);
  const chosen = shown.card && choices().find((choice, index) => key === choice.key || key === KEYS[index]);
  const action = chosen ? () => choose(chosen.name) : ACTIONS.get(key);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not answer clip after clip.
  if (!event.repeat) act(action);
}

function showChoices() {
  const button = ({ name, key }) => {
    const hint = key ? [make("kbd", {}, key), " "] : [];
    return make("button", { onclick: () => act(() => choose(name)) }, ...hint, make("bdi", {}, name));
  };
  $("classes").replaceChildren(...found().map(button));
}

async function showCard(card) {
  if (shown.broken) trouble();
  const now = (shown = { card });
  sound.stop();
  $("card").hidden = !card;
  if (!card) return;
  const { id, guess, earlier } = card;
  $("card").dataset.clip = id.clip;
  $("path").textContent = card.path;
  $("start").textContent = time(card.start);
  const sureness = guess && `: ${guess.votes} of ${guess.members} votes, probability ${guess.probability.toFixed(2)}`;
  $("guess").replaceChildren(...(guess ? ["The guess is ", make("b", {}, make("bdi", {}, guess.class)), sureness] : []));
  $("question").replaceChildren(...(id.has === null ? ["Which is it?"] : ["Does it have ", make("bdi", {}, id.has), "?"]));
  $("earlier").textContent = earlier.length ? `Earlier: ${earlier.map((words) => words || "(undone)").join(", ")}` : "";
  $("finding").hidden = choices().length <= FEW;
  $("find").value = "";
  showChoices();
  sound.show();
  try {
    now.sound = await sounds.get(card);
  } catch (refusal) {
    now.broken = true;
    trouble(`${card.path} cannot be played: ${refusal.message}`);
  }
  if (shown !== now) return;
  sound.show(now.sound);
  play(false);
}

function whyIdle() {
  const { done, total } = seat.deal ?? {};
  if (seat.away) return "Your clips have gone back to the queue while you were away. Press space to go on.";
  if (seat.isAsking) return "Fetching a clip…";
  if (total === null) return "There is nothing left to ask.";
  return done < total ? `The last ${count(total - done, "clip is", "clips are")} with other people.` : "Every clip is answered.";
}

function render() {
  const fetched = (card) => sounds.get(card) ?? sound.fetchSound(desk.id, card.id.clip);
  sounds = new Map(seat.hand.map((card) => [card, fetched(card)]));
  if (seat.hand[0] !== shown.card) showCard(seat.hand[0]);
  $("idle").textContent = shown.card ? "" : whyIdle();

  const { done, total, others, note } = seat.deal;
  const company = others ? `, with ${count(others, "other person", "other people")}` : "";
  $("count").textContent = `${done}${total === null ? "" : ` of ${total}`} answered${company}`;
  Object.assign($("progress"), { value: done, max: total || 1, hidden: total === null });
  $("note").textContent = note;
  const row = ({ card, words, undoes, state, why }) => {
    const said = undoes ? `undid ${undoes.words}` : words;
    return make("tr", {},
      make("td", {}, make("bdi", {}, card.path), ` at ${time(card.start)}`),
      make("td", {}, make("bdi", {}, card.id.has === null ? said : `${card.id.has}: ${said}`)),
      make("td", { className: state }, why ? `not saved: ${why}` : state));
  };
  // One that is not saved stays in sight.
  const latest = seat.log.filter((entry, index) => entry.state !== "saved" || index >= seat.log.length - ANSWERS_SHOWN);
  $("answers").replaceChildren(...latest.reverse().map(row));
  document.querySelector("main").hidden = false;
}

try {
  desk = await call(`/desks/${location.pathname.split("/").pop()}`, "json");
  const what = desk.audit ? "Audit of" : desk.live ? "Teaching" : "Queue of";
  document.title = $("title").textContent = `${what} ${desk.ensemble} on ${desk.dataset}`;
  seat = new Seat(desk, () => seat.deal && render());
  act(() => {});
  addEventListener("keydown", onKey);
  addEventListener("pagehide", () => seat.leave());
  addEventListener("beforeunload", (event) => seat.isSaving && event.preventDefault());
  $("find").oninput = showChoices;
  $("clip").onclick = () => act(ACTIONS.get(" "));
  $("around").onclick = () => act(ACTIONS.get("a"));
  for (const button of $("actions").children) button.onclick = () => act(ACTIONS.get(button.dataset.key));
  await seat.run();
} catch (refusal) {
  trouble(refusal.message);
  // Only the answers stay, to show which of them were not saved.
  for (const part of document.querySelectorAll("main > :not(table)")) part.hidden = true;
  removeEventListener("keydown", onKey);
}
