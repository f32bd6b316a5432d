const PAGE_SIZE = 40;
const COMPARISONS = { ahead: (a, b) => a > b, behind: (a, b) => a < b, differs: (a, b) => a > b || a < b };
const getElement = (id) => document.getElementById(id);
const labels = JSON.parse(getElement("labels").textContent);
// The indices of a question's results: one for each epoch.
const getAttempts = (run, n) => run.attempts?.[n] ?? [n];

async function decompress(script) {
  const text = atob(script.textContent);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const replyScripts = document.querySelectorAll("script.replies");
const loadReplies = (run) => (run.replies ??= decompress(replyScripts[run.number]));
let runs = [];
let matches = [];
let latestSearchId = 0;

// From 0 to 1. NaN, which compares as neither higher nor lower, if an attempt is not scored.
function getMeanScore(run, attempts) {
  const scores = attempts.map((index) =>
    ["failed", "unjudged", "unkeyed"].includes(run.statuses[index]) ? NaN : run.scores[index] ?? +(run.statuses[index] === "correct"),
  );
  return scores.sort().reduce((sum, score) => sum + score) / scores.length;
}

function getResultClass(run, attempts) {
  const statuses = new Set(attempts.map((index) => run.statuses[index]));
  const [status] = statuses;
  const wrongClass = getMeanScore(run, attempts) ? "warn" : "bad";
  return (statuses.size === 1 && { correct: "good", wrong: wrongClass, unkeyed: "quiet" }[status]) || "warn";
}

// An episode is labelled with its score, since "wrong" would hide its partial credit.
function describeResult(run, attempts) {
  const score = getMeanScore(run, attempts);
  const statuses = attempts.map((index) => run.statuses[index]);
  if (attempts[0] in run.scores && score >= 0) return `${Math.floor(100 * score + 1e-9)} / 100`;
  if (attempts.length > 1 && score >= 0) return `${labels.status.correct} ${Math.round(score * attempts.length)} / ${attempts.length}`;
  return labels.status[statuses.find((status) => ["failed", "unjudged"].includes(status)) ?? statuses[0]];
}

function renderResultTag(run, attempts) {
  return element("span", `tag ${getResultClass(run, attempts)}`, describeResult(run, attempts));
}

function renderRow(run, other, n) {
  const question = run.group.questions[n];
  const details = element("details", "question", element(
    "summary",
    "",
    renderResultTag(run, getAttempts(run, n)),
    element("span", "stem", ...renderInlineCode(question.text.slice(0, 240).replace(/```\w*/g, ""))),
    element("code", "quiet wide-only", question.id),
  ));
  details.addEventListener("toggle", () => details.append(renderQuestion(run, other, n)), { once: true });
  return details;
}

// Offers the other runs on the same questions, and returns the chosen one, if any.
function updateOtherRuns(run) {
  const select = getElement("other");
  const isOffered = (candidate) => candidate !== run && candidate.group === run.group;
  for (const option of select.querySelectorAll("option[value]:not([value=''])")) {
    option.hidden = option.disabled = !isOffered(runs[option.value]);
  }
  if (select.selectedOptions[0].disabled) select.value = "";
  select.hidden = run.group.runs.length < 2;
  return runs[select.value];
}

function hasStatus(run, others, status, n) {
  const attempts = getAttempts(run, n);
  const compare = COMPARISONS[status];
  if (compare) return others.some((other) => compare(getMeanScore(run, attempts), getMeanScore(other, getAttempts(other, n))));
  return attempts.some((index) =>
    status === "missed" ? !["correct", "unkeyed"].includes(run.statuses[index]) : !status || run.statuses[index] === status,
  );
}

function showMore() {
  const list = getElement("list");
  const from = list.children.length;
  list.append(...matches.slice(from, from + PAGE_SIZE).map((match) => renderRow(...match)));
  getElement("more").hidden = list.children.length >= matches.length;
}

async function applyFilters() {
  const searchId = ++latestSearchId;
  const run = runs[getElement("run").value];
  const other = updateOtherRuns(run);
  const terms = getElement("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [kind, slug] = getElement("area").value.split(/:(.*)/s);
  const status = getElement("status").value;
  const language = getElement("language").value;
  if (terms.length) {
    const replies = await loadReplies(run);
    if (searchId !== latestSearchId) return;
    run.text ??= run.group.questions.map((q, n) => {
      const replyTexts = getAttempts(run, n).flatMap((index) => {
        const [before, evidence, after, reasoning, extracted, reason, episode] = replies[index];
        return [reason, ...(episode ? listEpisodeTexts(episode) : [before + evidence + after, reasoning, extracted])];
      });
      const cases = Object.values(q.cases ?? {}).flat();
      return [q.id, q.text, ...q.options, q.key, ...cases, q.explanation, q.topic, ...replyTexts].join("\n").toLowerCase();
    });
  }
  const others = other ? [other] : run.group.runs;
  matches = run.group.questions.flatMap((question, n) =>
    hasStatus(run, others, status, n) && (!kind || question[kind] === slug) && (!language || question.language === language) &&
    terms.every((term) => run.text[n].includes(term)) ? [[run, other, n]] : [],
  );
  getElement("found").textContent = `${matches.length.toLocaleString("en")} / ${run.group.questions.length.toLocaleString("en")}`;
  getElement("list").replaceChildren();
  showMore();
}

decompress(getElement("index")).then((groups) => {
  runs = groups.flatMap((group) => group.runs.map((run) => Object.assign(run, { group })));
  runs.forEach((run, number) => (run.number = number));
  getElement("filters").addEventListener("input", applyFilters);
  getElement("more").onclick = showMore;
  return applyFilters();
});
