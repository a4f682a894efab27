// Finds a model server or is told of one, tests it, and saves it.

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Icon } from "./icons";
import { useReply } from "./reply";
import { request } from "./socket";
import { change, projectOf, state } from "./state";
import { open, say } from "./store";

interface Found {
  servers: { alias: string; baseUrl: string; models: string[] }[];
  /** The aliases that the config has. */
  taken: string[];
}

export function Setup(): JSX.Element {
  const [searches, setSearches] = useState(0);
  const found = useReply<Found>("_stratum/setup", { step: "find" }, searches);
  const [server, setServer] = useState({ alias: "", baseUrl: "", apiKey: "", model: "" });
  const [models, setModels] = useState<string[]>();
  const [doing, setDoing] = useState("");
  const [failure, setFailure] = useState("");
  const { servers = [], taken = [] } = found.value ?? {};

  const use = ({ alias, baseUrl, models: listed }: Found["servers"][number]): void => {
    setServer({ alias: freeAlias(alias, taken), baseUrl, apiKey: "", model: listed[0] ?? "" });
    setModels(listed);
    setFailure("");
  };
  useEffect(() => {
    const first = servers.find(({ models: listed }) => listed.length > 0);
    if (first && !server.baseUrl && taken.length === 0) use(first);
  }, [found]);

  const attempt = async (what: string, work: () => Promise<void>): Promise<void> => {
    setDoing(what);
    setFailure("");
    await work().catch((error: Error) => setFailure(error.message));
    setDoing("");
  };
  const connect = async (): Promise<void> => {
    const alias = server.alias || freeAlias("default", taken);
    const listing = request<{ models: string[] }>("_stratum/setup", { step: "list_models", ...server });
    // A server that has no list may still chat, so a model can be named by hand.
    const { models: listed } = await listing.catch((error: Error) => (setFailure(error.message), { models: [] }));
    setModels(listed);
    setServer({ ...server, alias, model: listed[0] ?? "" });
  };
  const save = async (): Promise<void> => {
    await request("_stratum/setup", { step: "save", ...server });
    await resume();
  };
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    if (!models) return void attempt("Connecting…", connect);
    void attempt("Asking the model for a short reply. A local server may have to load it first…", async () => {
      await request("_stratum/setup", { step: "test", ...server });
      await save();
    });
  };
  const field = (name: keyof typeof server): JSX.IntrinsicElements["input"] => ({
    value: server[name],
    autocomplete: "off",
    onInput: ({ currentTarget: { value } }) => {
      setServer({ ...server, [name]: value });
      if (name === "baseUrl" || name === "apiKey") setModels(undefined);
    },
  });

  return (
    <div class="page">
      <form class="stack" onSubmit={onSubmit}>
        <h1>Connect a model</h1>
        <p class="note">
          Stratum works with any OpenAI-compatible server. The terminal and your editor will use it too.
        </p>
        {servers.map((local) => (
          <button
            type="button"
            class="card found"
            aria-pressed={local.baseUrl === server.baseUrl}
            onClick={() => use(local)}
          >
            <Icon name="server" />
            <b>{local.alias}</b>
            <span class="title">{local.baseUrl}</span>
            <small>{local.models.length === 0 ? "no model loaded" : `models: ${local.models.length}`}</small>
          </button>
        ))}
        {found.error && <p class="note error">{found.error}</p>}
        {found.value && servers.length === 0 && (
          <div class="card obstacle">
            <p>
              No Ollama, llama.cpp, LM Studio or vLLM answers on this machine. Start one, for example with{" "}
              <code>ollama serve</code>, or give an address below.
            </p>
            <button type="button" onClick={() => setSearches(searches + 1)}>
              Look again
            </button>
          </div>
        )}
        <label>
          Address
          <input required placeholder="http://localhost:11434/v1" {...field("baseUrl")} />
        </label>
        <label>
          API key{" "}
          <small>If it needs one. To keep the key out of the config, name a variable: {"${OPENAI_API_KEY}"}</small>
          <input type="password" {...field("apiKey")} />
        </label>
        {models && (
          <div class="pair">
            <label>
              Model
              {models.length > 0 ? (
                <select
                  value={server.model}
                  onChange={(event) => setServer({ ...server, model: event.currentTarget.value })}
                >
                  {models.map((model) => (
                    <option>{model}</option>
                  ))}
                </select>
              ) : (
                <input required placeholder="The server lists none" {...field("model")} />
              )}
            </label>
            <label>
              Name
              <input required {...field("alias")} />
            </label>
          </div>
        )}
        {models && taken.includes(server.alias.trim()) && (
          <p class="note warning">This replaces the provider of that name.</p>
        )}
        {failure && (
          <p role="alert" class="note error">
            {failure}
          </p>
        )}
        <div class="buttons">
          <button class="primary" disabled={doing !== ""}>
            {models ? "Test and save" : "Connect"}
          </button>
          {failure && server.model && models && (
            <button type="button" onClick={() => void attempt("Saving…", save)}>
              Save it anyway
            </button>
          )}
          {state.isSettingUp && (
            <button type="button" onClick={() => change({ isSettingUp: false })}>
              Cancel
            </button>
          )}
          <small role="status">{doing}</small>
        </div>
      </form>
    </div>
  );
}

function freeAlias(wanted: string, taken: string[], number = 1): string {
  const alias = number === 1 ? wanted : `${wanted}-${number}`;
  return taken.includes(alias) ? freeAlias(wanted, taken, number + 1) : alias;
}

/** A session that has begun keeps its model, so the new one gets a new session. */
async function resume(): Promise<void> {
  const { current, target, failure } = state;
  change({ isSettingUp: false });
  if (current?.isBlank()) await say(current, "/reload");
  else if (target) await open(failure ? target : { cwd: projectOf(current?.cwd ?? target.cwd) });
}
