// This example is a game client for the HTTP scene API. Its world is tavern.world.yaml.
// Start `laytheory serve`, then run `node tavern.mjs [URL]`.

import { readFile } from "node:fs/promises";

const serverUrl = process.argv[2] ?? "http://127.0.0.1:8000";
let sceneId;

async function sendSceneRequest(request) {
  const response = await fetch(new URL("/api/scene", serverUrl), {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ scene: sceneId, ...request }),
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

function formatFeelings({ feelings, toward, shows }) {
  const getStrongestEmotion = (intensities) =>
    Object.keys(intensities).reduce((a, b) => (intensities[b] >= intensities[a] ? b : a));
  const emotion = getStrongestEmotion(feelings);
  const target = Object.keys(toward).find((agent) => emotion in toward[agent]);
  const targetSuffix = target ? ` toward ${target}` : "";
  const expressionSuffix =
    shows && getStrongestEmotion(shows) !== emotion
      ? `, but shows ${getStrongestEmotion(shows)}`
      : "";
  return `${emotion} ${feelings[emotion].toFixed(2)}${targetSuffix}${expressionSuffix}`;
}

/** Performs `action`, or the agent's own choice by default, and prints the reactions to it. */
async function playTurn(agent, action) {
  const reply = await sendSceneRequest({ do: "act", agent, action });
  console.log(`${agent}: ${reply.action}`);
  const { everyone } = await sendSceneRequest({ do: "feelings", about: reply.concerned });
  for (const [name, characterState] of Object.entries(everyone)) {
    console.log(`  ${name} feels ${formatFeelings(characterState)}`);
  }
}

const world = await readFile(new URL("tavern.world.yaml", import.meta.url), "utf8");
({ scene: sceneId } = await sendSceneRequest({ do: "open", world, seed: 1 }));

await playTurn("player", "treat_Edda");
await playTurn("Bors");
await playTurn("player", "shove_Bors");
await playTurn("Bors");
await playTurn("player", "pocket");
await playTurn("Mara", "count");

await sendSceneRequest({ do: "wait", turns: 10 });
await sendSceneRequest({ do: "set", state: { ale_Bors: 0 } });
await playTurn("Bors");
const { cares } = await sendSceneRequest({ do: "feelings", about: "Bors" });
console.log(`Later, Bors's care for the player is ${cares.player.toFixed(2)}.`);
await sendSceneRequest({ do: "close" });
