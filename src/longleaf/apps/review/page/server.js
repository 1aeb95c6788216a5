// Talking to the server.
export const settings = JSON.parse(document.querySelector("#settings").textContent);

export class Refusal extends Error {}

function address(path, query = {}) {
  return `${path}?${new URLSearchParams(settings.token ? { ...query, token: settings.token } : query)}`;
}

export const pictureOf = (id, size = "small") => address(`photos/${id}`, { size });

// Throws a Refusal where asking again would not help, and another error where it may.
export async function ask(path, query, body) {
  const sending = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const stopped = () => Promise.reject(new Error("The server does not answer. Start the same review command again."));
  const response = await fetch(address(`api/${path}`, query), body ? sending : {}).catch(stopped);
  const reply = await response.json().catch(stopped);
  if (response.ok) return reply;
  throw new ([404, 422].includes(response.status) ? Refusal : Error)(reply.detail);
}

export async function askUntilAnswered(path, query, body) {
  const trouble = document.querySelector("#trouble");
  for (;;) {
    try {
      const reply = await ask(path, query, body);
      trouble.textContent = "";
      return reply;
    } catch (error) {
      trouble.textContent = error instanceof Refusal ? "" : `${error.message} This page keeps trying.`;
      if (error instanceof Refusal) throw error;
      await new Promise((resume) => setTimeout(resume, 500));
    }
  }
}
