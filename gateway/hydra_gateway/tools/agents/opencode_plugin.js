// Loaded by the OpenCode that Hydra starts. In a sandboxed folder it replaces OpenCode's shell and
// file tools, which would run in this process, with ones that Hydra runs inside the sandbox. It also
// gives each folder what Hydra has taken from the project: sub-agents, MCP servers and plugins.
import { connect } from "node:net"
import { addProjectPlugins } from "./opencode_project_plugins.js"

const [port, password] = process.env.HYDRA_TOOL_SERVER.split(" ")

// One request to a connection. Closing the connection cancels the call.
function ask(request, signal) {
  return new Promise((resolve, reject) => {
    const socket = connect(Number(port), "127.0.0.1")
    const chunks = []
    const cancel = () => socket.destroy()
    signal?.addEventListener("abort", cancel, { once: true })
    socket.on("data", (chunk) => chunks.push(chunk))
    socket.on("error", reject)
    socket.on("close", () => {
      signal?.removeEventListener("abort", cancel)
      try {
        const reply = JSON.parse(Buffer.concat(chunks).toString())
        reply.error ? reject(new Error(reply.error)) : resolve(reply)
      } catch {
        reject(new Error("The call was cut off."))
      }
    })
    socket.write(JSON.stringify({ ...request, password }) + "\n")
  })
}

const NOT_SUB_AGENTS = /^(hydra-.*|build|plan|explore|title|summary|compaction)$/

// A sub-agent's own rules can only take away: what they allow is asked about.
const asking = (rule) =>
  typeof rule === "object"
    ? Object.fromEntries(Object.entries(rule).map(([key, inner]) => [key, asking(inner)]))
    : rule === "deny"
      ? "deny"
      : "ask"

// Nothing in `agents` is changed, since other folders may share it.
function withSubAgents(agents, added) {
  const every = { general: {}, ...agents, ...added }
  const main = agents["hydra-sandboxed"]
  const task = { ...main.permission.task }
  const never = { task: "deny", question: "deny", todowrite: "deny", "hydra_*": "deny", "hydra-*_*": "deny" }
  for (const [name, agent] of Object.entries(every)) {
    if (NOT_SUB_AGENTS.test(name)) every[name] = agents[name]
    else if (agent.mode !== "primary" && !agent.disable) {
      every[name] = { ...agent, permission: { "*": "ask", ...asking(agent.permission ?? {}), ...never } }
      task[name] = "allow"
    }
    if (!every[name]) delete every[name]
  }
  return { ...every, "hydra-sandboxed": { ...main, permission: { ...main.permission, task } } }
}

async function server(input) {
  const { directory } = input
  const setup = await ask({ do: "open", directory })
  const { tools } = setup
  const replacement = (tool) => ({
    description: tools[tool].description,
    args: {},
    execute: (args, { sessionID, callID, abort }) =>
      ask({ do: "call", directory, session: sessionID, call: callID, tool, args }, abort),
  })
  const subSessions = new Set()
  let hasCalledHydra = false
  const hooks = {
    config: async (config) => {
      config.skills = { ...config.skills, paths: [...(config.skills?.paths ?? []), ...setup.skills] }
      config.mcp = { ...config.mcp, ...setup.servers }
      if (tools.bash) config.agent = withSubAgents(config.agent, setup.sub_agents)
    },
    tool: Object.fromEntries(Object.keys(tools).map((name) => [name, replacement(name)])),
    // A plugin's `args` cannot say that a parameter is optional.
    "tool.definition": async ({ toolID }, definition) => {
      if (Object.hasOwn(tools, toolID)) definition.jsonSchema = tools[toolID].parameters
    },
    "tool.execute.before": async ({ tool }, { args }) => {
      hasCalledHydra ||= tool.startsWith("hydra")
      // OpenCode would read any file named after an @ into a sub-agent's prompt, unasked.
      if (tool === "task" && args.subagent_type === "explore") args.subagent_type = "hydra-explore"
      if (tool === "task" && typeof args.prompt === "string")
        args.prompt = args.prompt.replace(/(?<![\w`])@([^\s`,]*)/g, (_, name) =>
          "`@" + name.replaceAll("@", "`@") + "`",
        )
    },
    // A sub-agent sees nothing of the prompt in which Hydra gives the project's instructions.
    "chat.message": async ({ sessionID, agent = "hydra-" }) => {
      if (agent === "hydra-explore" || !agent.startsWith("hydra-")) subSessions.add(sessionID)
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (setup.instructions && subSessions.has(sessionID)) system.push(setup.instructions)
    },
    // One of Hydra's own tools may have taken the final answer, and then no call is to follow.
    "chat.params": async ({ sessionID }) => {
      if (hasCalledHydra) await ask({ do: "model call", directory, session: sessionID }).catch(() => {})
    },
    event: async ({ event }) => {
      // Its own list of these fails whenever one has an argument that was left out.
      if (event.type === "permission.asked" || event.type === "permission.replied") {
        const about = event.properties
        await ask({ do: "permission", directory, session: about.sessionID, about }).catch(() => {})
      }
      // Over ACP the cost comes only when a prompt has ended, too late for any limit.
      const part = event.type === "message.part.updated" && event.properties.part
      if (part?.type === "step-finish" && part.cost)
        await ask({ do: "cost", directory, session: part.sessionID, dollars: part.cost }).catch(() => {})
    },
  }
  await addProjectPlugins(hooks, input, setup, (text) => ask({ do: "problem", directory, text }))
  return hooks
}

export default { id: "hydra", server }
