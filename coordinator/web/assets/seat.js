// One person's place at a desk: the cards that they hold, and their answers on the way to the journal.

import { Refusal, call, send } from "./api.js";

/** How often claims are renewed. A coordinator that has just started waits twice as long before it deals. */
const RENEW_MS = 2000;
/** Cards held at a listed desk, so that the next is always here already. */
const HAND = 3;

const same = (one, other) => one.id.clip === other.id.clip && one.id.has === other.id.has;

/** Its calls go one at a time, answers first, so the coordinator sees things in the order in which they were done. */
export class Seat {
  /** The first is the one being asked. */
  hand = [];
  /** Every answer and undoing, oldest first. `state` is "saving", "saved" or "refused". */
  log = [];
  /** The coordinator's last word on the desk. */
  deal;
  /** Whether it has given up its cards. */
  away = false;

  #who;
  #desk;
  #changed;
  #outbox = [];
  #stale = true;
  #wake = () => {};

  constructor(desk, changed) {
    [this.#desk, this.#changed] = [desk, changed];
    this.#who = { desk: desk.id, seat: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  }

  get isSaving() {
    return this.#outbox.length > 0;
  }

  /** Whether more cards may be about to come. */
  get isAsking() {
    return this.#stale || this.deal.waiting;
  }

  /** `reply` is as the protocol has it, and `words` as a person reads it. */
  answer(reply, words) {
    const card = this.hand.shift();
    // What a live desk asks next depends on this answer.
    if (this.#desk.live) this.hand = [];
    this.#give({ card, reply, words });
  }

  /** Takes back the last answer that stands, and asks its card again. */
  undo() {
    const last = this.log.findLast((entry) => !entry.undoes && !entry.undone && entry.state !== "refused");
    if (!last) return;
    last.undone = true;
    this.hand.unshift(last.card);
    const words = last.card.earlier[last.after - 1] ?? "";
    this.#give({ card: last.card, reply: { undo_to: last.after }, words, undoes: last });
  }

  setAway(away) {
    this.away = away;
    if (away) this.hand = [];
    this.#stir();
  }

  /** Frees its cards as the page closes. */
  leave() {
    send("/take", { ...this.#who, holding: [], want: 0 });
  }

  /** Ends only with a `Refusal`. */
  async run() {
    for (;;) {
      if (this.isSaving) await this.#send(this.#outbox[0]);
      else await this.#take();
      this.#changed();
      if (!this.#stale) {
        await new Promise((wake) => setTimeout((this.#wake = wake), RENEW_MS));
      }
    }
  }

  #give(entry) {
    Object.assign(entry, { after: entry.card.earlier.length, state: "saving" });
    entry.card.earlier.push(entry.words);
    this.log.push(entry);
    this.#outbox.push(entry);
    this.#stir();
  }

  #stir() {
    this.#stale = true;
    this.#wake();
    this.#changed();
  }

  async #send(entry) {
    const { card, after, reply } = entry;
    try {
      await call("/give", "text", (repeated) => ({ ...this.#who, card: card.id, after, reply, repeated }));
      this.#outbox.shift().state = "saved";
    } catch (refusal) {
      if (!(refusal instanceof Refusal)) throw refusal;
      // What was done to the card since rests on this, and must not touch another person's answer.
      const dependent = this.#outbox.filter((other) => other.card === card);
      dependent.forEach((other) => Object.assign(other, { state: "refused", why: refusal.message }));
      this.#outbox = this.#outbox.filter((other) => other.card !== card);
      this.hand = this.hand.filter((other) => other !== card);
    }
  }

  async #take() {
    const [done, away] = [this.log.length, this.away];
    const want = away ? 0 : Math.max(0, (this.#desk.live ? 1 : HAND) - this.hand.length);
    const holding = this.hand.map((card) => card.id);
    this.deal = await call("/take", "json", () => ({ ...this.#who, holding, want }));
    this.hand = this.hand.filter((card) => !this.deal.lost.some((id) => same(card, { id })));
    if (!this.away) this.hand.push(...this.deal.cards.filter((card) => !this.hand.some((held) => same(card, held))));
    this.#stale = done !== this.log.length || away !== this.away || this.deal.lost.length > 0;
  }
}
