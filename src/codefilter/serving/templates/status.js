"use strict";

const byId = (id) => document.getElementById(id);

async function send(method, route, body) {
  // A URL that holds a password cannot be fetched, and the page's own may.
  const url = new URL(route, location.origin + location.pathname);
  const reply = await fetch(url, { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error.message);
  return answer;
}

// Code and paths only ever become text nodes.
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function renderChunk(chunk) {
  const verdict = chunk.kept ? "kept" : "dropped";
  const chances = Object.entries(chunk.probabilities).map(([name, value]) => `${name} ${value.toFixed(2)}`);
  const about = ` ${chunk.path}:${chunk.start_line}-${chunk.end_line} is ${chunk.polarity} (${chances.join(", ")})`;
  const box = element("div", element("b", verdict), about, element("pre", chunk.text));
  box.className = verdict;
  return box;
}

byId("try").addEventListener("submit", async (event) => {
  event.preventDefault();
  const { value, selectionStart, selectionEnd } = byId("code");
  const cursor = { prefix: value.slice(0, selectionStart), suffix: value.slice(selectionEnd) };
  byId("chunks").replaceChildren();
  try {
    const answer = await send("POST", "v1/context", { ...cursor, path: byId("path").value, repo: byId("repo").value });
    const kept = answer.chunks.filter((chunk) => chunk.kept).length;
    byId("outcome").textContent =
      `Outcome: ${answer.outcome}${answer.reason ? ` (${answer.reason})` : ""}. Kept ${kept} of ` +
      `${answer.chunks.length} judged, from ${answer.candidates} candidates: ${answer.tokens} tokens.`;
    byId("chunks").append(...answer.chunks.map(renderChunk));
  } catch (error) {
    byId("outcome").textContent = error.message;
  }
});

byId("switch")?.addEventListener("click", async ({ target }) => {
  try {
    await send("PUT", "v1/filter", { enabled: target.dataset.enable === "true" });
    location.reload();
  } catch (error) {
    target.after(` ${error.message}`);
  }
});
