// Written by `codefilter hooks install opencode`. Remove it with `codefilter hooks remove opencode`.
import { spawn } from "node:child_process";

const CODEFILTER = ["codefilter"];
const TIMEOUT_MS = 60_000;
const SHELL_TOOLS = ["bash", "shell"];

// Resolves to the denoiser's reply, or to nothing if it changed nothing or failed.
function ask(event) {
  return new Promise((resolve) => {
    const child = spawn(CODEFILTER[0], CODEFILTER.slice(1), { stdio: ["pipe", "pipe", "ignore"], timeout: TIMEOUT_MS });
    const chunks = [];
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    child.stdin.on("error", () => {});
    child.on("error", () => resolve(""));
    child.on("close", (status) => resolve(status === 0 ? Buffer.concat(chunks).toString() : ""));
    child.stdin.end(JSON.stringify(event));
  });
}

function textOf(parts) {
  return parts
    .filter((part) => part.type === "text" && !part.synthetic && !part.ignored)
    .map((part) => part.text)
    .join("\n");
}

// The user's latest messages, newest first, and what the assistant has said since.
function taskIn(turns) {
  const spoken = turns.filter((turn) => turn.text.trim()).reverse();
  return {
    messages: spoken.filter((turn) => turn.role === "user").slice(0, 3).map((turn) => turn.text),
    intent: spoken[0]?.role === "assistant" ? spoken[0].text : "",
  };
}

async function shorten(output, command, metadata, readTurns) {
  try {
    const task = taskIn(await readTurns());
    const saved = metadata?.truncated ? metadata.outputPath : undefined;
    const reply = await ask({ ...task, output, command, exit: metadata?.exit, saved });
    const sameTask = reply && taskIn(await readTurns()).messages[0] === task.messages[0];
    return sameTask ? JSON.parse(reply).output : output;
  } catch {
    return output;
  }
}

// OpenCode 1
async function server({ client }) {
  return {
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!SHELL_TOOLS.includes(tool) || typeof result?.output !== "string") return;
      result.output = await shorten(result.output, args?.command, result.metadata, async () => {
        const { data } = await client.session.messages({ path: { id: sessionID } });
        return data.map(({ info, parts }) => ({ role: info.role, text: textOf(parts) }));
      });
    },
  };
}

// OpenCode 2
async function setup(context) {
  await context.tool.hook("execute.after", async (event) => {
    if (!SHELL_TOOLS.includes(event.tool) || event.status !== "completed") return;
    const readTurns = async () => {
      const messages = await context.session.context({ sessionID: event.sessionID });
      return messages
        .filter(({ type }) => type === "user" || type === "assistant")
        .map((message) => ({ role: message.type, text: message.text ?? textOf(message.content) }));
    };
    const shortened = (text) => shorten(text, event.input?.command, event.result.metadata, readTurns);
    const { content } = event.result;
    if (typeof content === "string") {
      event.result = { ...event.result, content: await shortened(content) };
    } else if (content) {
      const parts = content.map(async (part) => (part.type === "text" ? { ...part, text: await shortened(part.text) } : part));
      event.result = { ...event.result, content: await Promise.all(parts) };
    }
  });
}

export default { id: "codefilter", server, setup };
