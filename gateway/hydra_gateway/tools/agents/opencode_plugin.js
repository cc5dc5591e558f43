// Loaded by the OpenCode that Hydra starts. In a sandboxed folder it replaces OpenCode's shell and
// file tools, which would run in this process, with ones that Hydra runs inside the sandbox.
import { connect } from "node:net"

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

async function server({ directory }) {
  const { tools } = await ask({ do: "open", directory })
  const replacement = (tool) => ({
    description: tools[tool].description,
    args: {},
    execute: (args, context) =>
      ask({ do: "call", directory, session: context.sessionID, tool, args }, context.abort),
  })
  return {
    tool: Object.fromEntries(Object.keys(tools).map((name) => [name, replacement(name)])),
    // A plugin's `args` cannot say that a parameter is optional.
    "tool.definition": async ({ toolID }, definition) => {
      if (Object.hasOwn(tools, toolID)) definition.jsonSchema = tools[toolID].parameters
    },
    // OpenCode would read any file named after an @ into a sub-agent's prompt, unasked.
    "tool.execute.before": async ({ tool }, { args }) => {
      if (tool === "task" && typeof args.prompt === "string")
        args.prompt = args.prompt.replace(/(?<![\w`])@([^\s`,]*)/g, (_, name) =>
          "`@" + name.replaceAll("@", "`@") + "`",
        )
    },
    // Over ACP the cost comes only when a prompt has ended, too late for any limit.
    event: async ({ event }) => {
      const part = event.type === "message.part.updated" && event.properties.part
      if (part?.type === "step-finish" && part.cost)
        await ask({ do: "cost", directory, session: part.sessionID, dollars: part.cost }).catch(() => {})
    },
  }
}

export default { id: "hydra", server }
