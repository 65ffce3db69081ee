"use strict";
/**
 * @file A game's data, as scenes.py sends it.
 *
 * page.py joins the viewer's scripts into one, so they share their top-level names. In order, they are:
 *
 *   game.js         the data of a game
 *   state.js        which game, tick and agent are shown, and the actions that change that
 *   camera.js       which part of the map is shown
 *   map.js          drawing the map
 *   timeline.js     drawing the deaths above the slider
 *   panels.js       the text about the game
 *   agent_panel.js  the text about the chosen agent
 *   live.js         receiving a game while it is played
 *   controls.js     the mouse and the keyboard
 *   viewer.js       the start, and the loop that runs on every frame; read this one first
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

/** A value for each agent that seldom changes, so that only its changes are stored. */
class ChangeLog {
  #changesByAgent = new Map();

  /** Record the values that are new on a tick, given as an object whose keys are agents' ids. */
  add(tick, valuesById) {
    for (const [key, value] of Object.entries(valuesById)) {
      const id = Number(key);
      if (!this.#changesByAgent.has(id)) this.#changesByAgent.set(id, []);
      this.#changesByAgent.get(id).push({ tick, value });
    }
  }

  /** Return an agent's value as of a tick, or undefined if it had none by then. */
  valueAt(id, tick) {
    const changes = this.#changesByAgent.get(id) ?? [];
    return changes.findLast((change) => change.tick <= tick)?.value;
  }
}

/**
 * A game: its setting, and the scenes and the ending that have arrived so far.
 *
 * A side is a policy or a team, such as { kind: "policy", value: "swift" } or { kind: "team", value: 3 }.
 */
class Game {
  constructor(setting) {
    this.id = setting.id; // Only a live game has one.
    this.title = setting.title;
    this.facts = setting.facts; // These are the game's name, systems and so on, or null if the replay does not say.

    this.mapSize = setting.map.length; // This is the side of the map in tiles, with its border.
    this.border = setting.border;
    this.tiles = Uint8Array.from(setting.map.join(""), (digit) => parseInt(digit, 16));
    this.hasFog = setting.hasFog;
    this.safeRadius = setting.safe; // The fog spares the tiles this close to the centre.

    // Each agent has a policy, task, team, king and recon, under its id. A recon is a lookout that cannot move.
    this.agents = setting.agents;
    this.agentIds = Object.keys(setting.agents).map(Number);
    this.policies = setting.policies;
    this.teams = setting.teams;
    this.maxResources = setting.most;

    this.skillNames = setting.skills;
    this.causeNames = setting.causes;
    this.materialNames = setting.materials;
    this.colours = setting.colours;

    this.scenes = [];
    this.deaths = [];
    this.details = new ChangeLog(); // A value is [levels, items].
    this.progress = new ChangeLog();
    this.ending = null;
  }

  get lastTick() {
    return this.scenes.length - 1;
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
    for (const death of message.deaths) this.deaths.push({ ...death, tick });

    const previous = this.scenes.at(-1);
    const hasSameHolder = previous?.holder === message.holder;
    this.scenes.push({
      // Typed arrays keep a long game small.
      agents: Int32Array.from(message.agents),
      npcs: Int32Array.from(message.npcs),
      harvested: Int32Array.from(message.harvested),
      fog: message.fog,
      holder: message.holder, // This is the agent that last seized the hill, or NOBODY.
      heldSince: hasSameHolder ? previous.heldSince : tick,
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
    const index = side.kind === "team" ? side.value : this.policies.indexOf(side.value);
    return this.colours.sides[index % this.colours.sides.length];
  }

  policyOfTeam(team) {
    return Object.values(this.agents).find((agent) => agent.team === team).policy;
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
