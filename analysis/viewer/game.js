"use strict";
// A game, as scenes.py sends it. Names from it reach the page through textContent alone.
const AGENT = { width: 10, id: 0, row: 1, col: 2, target: 3, health: 4, food: 5, water: 6, gold: 7, freeze: 8, token: 9 };
const NPC = { width: 5, id: 0, row: 1, col: 2, target: 3, kind: 4 };

const byId = (id) => document.getElementById(id);
const clock = { time: 0, playing: false, last: 0 };
// `followed` is null, or a side such as { kind: "team", value: 3 }. `colouring` is one of those kinds.
const chosen = { agent: 0, followed: null, colouring: "policy" };
let game = null; // the one that is shown
let stale = true;

class Game {
  constructor(setting) {
    Object.assign(this, setting);
    this.side = setting.map.length;
    this.tiles = Uint8Array.from(setting.map.join(""), (digit) => parseInt(digit, 16));
    this.ids = Object.keys(setting.agents).map(Number);
    this.scenes = [];
    this.deaths = [];
    this.histories = { details: new Map(), progress: new Map() };
    this.ending = null;
  }

  add(message) {
    if (message.winners) return void (this.ending = message);
    const tick = this.scenes.length;
    for (const [name, history] of Object.entries(this.histories)) {
      for (const [id, value] of Object.entries(message[name])) {
        if (!history.has(+id)) history.set(+id, []);
        history.get(+id).push([tick, value]);
      }
    }
    this.deaths.push(...message.deaths.map((death) => ({ ...death, tick })));
    const [agents, npcs, harvested] = [message.agents, message.npcs, message.harvested].map((a) => Int32Array.from(a));
    const heldSince = message.holder === this.scenes.at(-1)?.holder ? this.scenes.at(-1).heldSince : tick;
    this.scenes.push({ agents, npcs, harvested, fog: message.fog, holder: message.holder, heldSince });
  }

  get lastTick() {
    return this.scenes.length - 1;
  }

  latest(name, id, tick) {
    return this.histories[name].get(id)?.findLast(([from]) => from <= tick)?.[1];
  }

  rowsAt(tick) {
    const rows = new Map();
    for (const [list, width] of [[this.scenes[tick].npcs, NPC.width], [this.scenes[tick].agents, AGENT.width]]) {
      for (let at = 0; at < list.length; at += width) rows.set(list[at], list.subarray(at, at + width));
    }
    return rows;
  }

  has(system) {
    return this.facts?.systems.includes(system) ?? true;
  }

  sideColour(kind, value) {
    return this.colours.sides[(kind === "team" ? value : this.policies.indexOf(value)) % this.colours.sides.length];
  }

  nameOf(id) {
    const agent = this.agents[id];
    if (!agent) return `NPC ${-id}`;
    const sides = [...(this.policies.length > 1 ? [agent.policy] : []), ...(agent.team === null ? [] : [`team ${agent.team}`])];
    return `${agent.king ? "king" : agent.recon ? "recon" : "agent"} ${id}${sides.length ? ` (${sides.join(", ")})` : ""}`;
  }

  causeOf(death) {
    const cause = death.killer ? `killed by ${this.nameOf(death.killer)}` : this.causes[death.cause];
    const blows = death.struck?.map((id) => this.nameOf(id)).join(" and ");
    return cause + (death.revived ? "; revived" : death.struck ? `; ${blows || "nobody"} struck it on that tick` : "");
  }
}

const tickNow = () => Math.floor(clock.time);
const colourOf = (id) => game.sideColour(chosen.colouring, game.agents[id]?.[chosen.colouring]);
const isFollowed = (id) => !chosen.followed || game.agents[id]?.[chosen.followed.kind] === chosen.followed.value;
const followedDeaths = () => game.deaths.filter((death) => isFollowed(death.agent));
const winnersNow = () => (tickNow() === game.lastTick && game.ending?.winners) || [];
