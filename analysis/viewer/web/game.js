"use strict";
/**
 * @file A game's data, as scenes.py sends it.
 *
 * page.py joins the viewer's scripts into one, so they share their top-level names. In order, they are:
 *
 *   game.js      the data of a game
 *   state.js     which game, tick and agent are shown, and the actions that change that
 *   drawing/     the canvases: the camera, the land, the marks, the map that puts them together, its key, the timeline
 *   panels/      the text: the goal and the result, the standings, the players, the chosen agent, the deaths, the tally
 *   live.js      receiving a game while it is played
 *   controls.js  the mouse and the keyboard
 *   viewer.js    the start, and the loop that runs on every frame; read this one first
 *
 * The page knows no particular game. Its goal, standings and result all arrive as words and numbers.
 *
 * Names in a game are users' text, so they must reach the page only through textContent, and never as HTML.
 */

/** The number of columns that an agent and an NPC have in a scene's flat lists. */
const AGENT_WIDTH = 10;
const NPC_WIDTH = 5;

/** Agents have positive ids, and NPCs negative ones. The id 0 means nobody. */
const NOBODY = 0;

function isAgent(id) {
  return id > 0;
}

/** Return whether an entity is an agent that lives. A dead agent stays in the scene of its death, with no health. */
function isLivingAgent(entity) {
  return isAgent(entity.id) && entity.health !== 0;
}

/** A value for each agent or team that seldom changes, so that only its changes are stored. */
class ChangeLog {
  #changesByOwner = new Map();

  get isEmpty() {
    return this.#changesByOwner.size === 0;
  }

  /** Record the values that are new on a tick, given as an object whose keys are their owners' numbers. */
  add(tick, valuesByOwner) {
    for (const [key, value] of Object.entries(valuesByOwner)) {
      const owner = Number(key);
      if (!this.#changesByOwner.has(owner)) this.#changesByOwner.set(owner, []);
      this.#changesByOwner.get(owner).push({ tick, value });
    }
  }

  /** Return an owner's value as of a tick, or undefined if it had none by then. This is a binary search. */
  valueAt(owner, tick) {
    const changes = this.#changesByOwner.get(owner) ?? [];
    let low = 0;
    let high = changes.length;
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (changes[middle].tick <= tick) low = middle + 1;
      else high = middle;
    }
    return changes[low - 1]?.value;
  }
}

/**
 * A game: its setting, and the scenes and the ending that have arrived so far.
 *
 * A side is a policy or a team, such as { kind: "policy", value: "swift" } or { kind: "team", value: 3 }.
 * A competitor is what has a standing: a team, or an agent in a game without teams.
 */
class Game {
  constructor(setting) {
    this.id = setting.id; // Only a live game has one.
    this.title = setting.title;
    this.facts = setting.facts; // These are the game's name, systems and so on, or null if the replay does not say.

    this.mapSize = setting.map.length; // This is the side of the map in tiles, with its border.
    this.border = setting.border;
    this.tiles = Uint8Array.from(setting.map.join(""), (digit) => parseInt(digit, 16));
    this.hasCentre = Boolean(setting.facts) && setting.facts.centre !== "plain";
    this.hasFog = setting.hasFog;
    this.safeRadius = setting.safe; // The fog spares the tiles this close to the centre.

    // Each agent has a policy, task, team, king and recon, under its id. A recon is a lookout that cannot move.
    this.agents = setting.agents;
    this.agentIds = Object.keys(setting.agents).map(Number);
    this.policies = setting.policies;
    this.shortNames = new Map(setting.policies.map((policy, index) => [policy, setting.shortNames[index]]));
    this.teams = setting.teams;
    this.hasTeams = setting.teams.length > 0;
    this.idsOfPolicy = Map.groupBy(this.agentIds, (id) => this.agents[id].policy);
    this.competitors = this.#findCompetitors();
    this.maxResources = setting.most;

    this.skillNames = setting.skills;
    this.causeNames = setting.causes;
    this.materialNames = setting.materials;
    this.colours = setting.colours;

    this.scenes = [];
    this.deaths = [];
    this.details = new ChangeLog(); // A value is [levels, items].
    this.progress = new ChangeLog();
    this.standings = new ChangeLog(); // A value is [rank, fraction, text]. An old replay has none.
    this.ending = null;
  }

  /** Return each competitor's number and policy, its agents' ids, the first of those, and its key in `standings`. */
  #findCompetitors() {
    const idsByNumber = Map.groupBy(this.agentIds, (id) => this.agents[id].team ?? id);
    return [...idsByNumber].map(([number, ids]) => {
      const [id] = ids;
      const key = this.hasTeams ? number : number - 1;
      return { number, policy: this.agents[id].policy, ids, id, key };
    });
  }

  get lastTick() {
    return this.scenes.length - 1;
  }

  isOverAt(tick) {
    return this.ending !== null && tick === this.lastTick;
  }

  progressAt(id, tick) {
    return this.progress.valueAt(id, tick) ?? 0;
  }

  /** Add the next message after the setting, which is a tick's scene or the ending. */
  add(message) {
    if (message.winners) {
      this.ending = message;
      return;
    }
    const tick = this.scenes.length;
    this.details.add(tick, message.details);
    this.progress.add(tick, message.progress);
    this.standings.add(tick, message.standings);
    for (const death of message.deaths) this.deaths.push({ ...death, tick });

    this.scenes.push({
      // Typed arrays keep a long game small.
      agents: Int32Array.from(message.agents),
      npcs: Int32Array.from(message.npcs),
      harvested: Int32Array.from(message.harvested),
      fog: message.fog,
      holder: message.holder, // This is the agent that last seized the hill, or NOBODY.
    });
  }

  /** Return a Map from id to each NPC and agent of a tick. Their fields are the columns that scenes.py lists. */
  entitiesAt(tick) {
    const { npcs, agents } = this.scenes[tick];
    const entities = new Map();
    for (let start = 0; start < npcs.length; start += NPC_WIDTH) {
      const [id, row, col, target, kind] = npcs.subarray(start, start + NPC_WIDTH);
      entities.set(id, { id, row, col, target, kind });
    }
    for (let start = 0; start < agents.length; start += AGENT_WIDTH) {
      const columns = agents.subarray(start, start + AGENT_WIDTH);
      const [id, row, col, target, health, food, water, gold, freeze, token] = columns;
      entities.set(id, { id, row, col, target, health, food, water, gold, freeze, token });
    }
    return entities;
  }

  /** Return whether the game has a system such as "item". If the replay does not say, it is taken to have them all. */
  hasSystem(system) {
    return this.facts ? this.facts.systems.includes(system) : true;
  }

  /** Return the numbers of all teams, or the names of all policies. */
  sideValues(kind) {
    return kind === "team" ? this.teams : this.policies;
  }

  isOnSide(id, side) {
    return this.agents[id]?.[side.kind] === side.value;
  }

  sideColour(side) {
    const index = this.sideValues(side.kind).indexOf(side.value);
    return this.colours[side.kind][index];
  }

  /** Return what an agent shares with those that are not its rivals: its team, or else its policy. */
  groupOf(id) {
    return this.agents[id].team ?? this.agents[id].policy;
  }

  /** Return a name such as "king 5 (swift, team 1)" or "NPC 12". */
  nameOf(id) {
    const agent = this.agents[id];
    if (!agent) return `NPC ${-id}`;

    let role = "agent";
    if (agent.king) role = "king";
    else if (agent.recon) role = "recon";

    const sides = [];
    if (this.policies.length > 1) sides.push(agent.policy);
    if (agent.team !== null) sides.push(`team ${agent.team}`);
    return sides.length ? `${role} ${id} (${sides.join(", ")})` : `${role} ${id}`;
  }

  /** Return how an agent died. Where the replay records no cause, this tells who struck it on that tick. */
  causeOf(death) {
    const cause = death.killer ? `killed by ${this.nameOf(death.killer)}` : this.causeNames[death.cause];
    if (death.revived) return `${cause}; revived`;
    if (!death.struck) return cause;
    const attackers = death.struck.map((id) => this.nameOf(id)).join(" and ");
    return `${cause}; ${attackers || "nobody"} struck it on that tick`;
  }

  /** Return who died and how. */
  describeDeath(death) {
    return `${this.nameOf(death.agent)}: ${this.causeOf(death)}`;
  }
}
