// Talking to the dashboard's node, and knowing how old its last answer is.
const TOKEN = new URLSearchParams(location.search).get("token");
const GIVE_UP_MS = 5000, RETRY_MS = 500;
const LINK_LOST = "no answer from the dashboard's node: it has stopped, or the network is down";

const NAME_ORDER = new Intl.Collator("en", { numeric: true });

class Refusal extends Error {}

const urlOf = (path, query) => `${path}?${new URLSearchParams({ ...query, ...(TOKEN && { token: TOKEN }) })}`;
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Returns a function that gives the seconds since now. One clock stops while a laptop sleeps, and the other can be set back.
function stopwatch() {
  const steady = performance.now(), wall = Date.now();
  return () => Math.max(performance.now() - steady, Date.now() - wall) / 1000;
}

async function ask(path, query, options = {}) {
  const response = await fetch(urlOf(path, query), { signal: AbortSignal.timeout(GIVE_UP_MS), ...options });
  if (!response.ok) throw new Refusal(await response.text());
  return response;
}

const link = {
  overview: null,
  problem: "connecting to the dashboard's node",
  age: () => Infinity,

  async follow(onChange) {
    for (;;) {
      // Counted from the question, so an answer that was long on its way arrives old.
      const elapsed = stopwatch();
      try {
        const overview = await (await ask("state", { version: link.overview?.version ?? "" })).json();
        overview.robots.sort((a, b) => NAME_ORDER.compare(a.name, b.name));
        Object.assign(link, { overview, problem: LINK_LOST, age: () => elapsed() - overview.held });
      } catch (error) {
        link.problem = error instanceof Refusal ? error.message : LINK_LOST;
        await pause(RETRY_MS);
      }
      queueMicrotask(onChange); // its failure must not end this loop
    }
  },

  isLost: () => !link.overview || link.age() > link.overview.quiet_seconds,

  // Each robot as it may be believed at this moment.
  robots() {
    const age = link.age(), cause = link.isLost() ? link.problem : "no fresh word from its monitor";
    return (link.overview?.robots ?? []).map((robot) => {
      const heard = age < robot.good_for, stands = heard || (robot.state === "blind" && !link.isLost());
      return stands ? { ...robot, heard } : { ...robot, heard, state: "blind", cause };
    });
  },
};
