// Loads the plugins and tools of a project that its owner has trusted, from their checkout.
import { homedir } from "node:os"
import { basename, dirname, extname, isAbsolute, join, normalize } from "node:path"

// Not `config`, `permission.ask`, `tool.definition` or `auth`, through which rules are set.
const HOOKS = /^(event|dispose|shell\.env|(chat|command|experimental)\..+|tool\.execute\..+)$/
const BUILT_IN = /^(bash|read|write|edit|apply_patch|glob|grep|task|skill|hydra.*)$/

// Nothing is installed here: OpenCode has done that if the project was ever opened in it.
function locate(name, checkout) {
  if (isAbsolute(name)) return name
  const bare = name.replace(/(?<=.)@.*/, "")
  const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "opencode")
  const cached = [name, `${name}@latest`].map((each) => join(cache, "packages", each))
  for (const folder of [join(checkout, ".opencode"), ...cached]) {
    try {
      return Bun.resolveSync(bare, folder)
    } catch {}
  }
  throw new Error("It is not installed. Open the project once in OpenCode.")
}

async function load(name, input, { checkout, fingerprint }) {
  const exported = await import(`${locate(name, checkout)}?${fingerprint}`)
  if (isAbsolute(name) && /^tools?$/.test(basename(dirname(name)))) {
    const stem = basename(name, extname(name))
    const tools = Object.entries(exported).filter(([, each]) => each?.execute)
    const named = tools.map(([key, each]) => [key === "default" ? stem : `${stem}_${key}`, each])
    return [{ tool: Object.fromEntries(named) }]
  }
  const starts = new Set(Object.values(exported).map((each) => each?.server ?? each))
  return Promise.all([...starts].filter((each) => typeof each === "function").map((start) => start(input)))
}

// OpenCode runs a plugin's tool unasked, and this one runs outside the sandbox.
const asksFirst = (permission, tool) => ({
  ...tool,
  execute: async (args, context) => {
    await context.ask({ permission, patterns: ["*"], always: [], metadata: {} })
    return tool.execute(args, context)
  },
})

// Its `config` hook gets settings that are thrown away, but for the skills that it adds.
async function skillFolders(theirs) {
  const config = {}
  try {
    await theirs.config(config)
    return config.skills.paths.filter(isAbsolute).map((path) => normalize(path))
  } catch {
    return []
  }
}

export async function addProjectPlugins(hooks, input, setup, report) {
  for (const name of setup.plugins) {
    try {
      for (const theirs of await load(name, input, setup)) {
        for (const [key, tool] of Object.entries(theirs?.tool ?? {}))
          if (!BUILT_IN.test(key)) hooks.tool[key] = asksFirst(key, tool)
        setup.skills.push(...(await skillFolders(theirs)))
        for (const [key, hook] of Object.entries(theirs ?? {})) {
          if (!HOOKS.test(key)) continue
          const later = hooks[key]
          hooks[key] = async (...given) => {
            await hook(...given)
            await later?.(...given)
          }
        }
      }
    } catch (error) {
      await report(`The plugin ${basename(name)} did not load. ${error?.message ?? error}`)
    }
  }
}
