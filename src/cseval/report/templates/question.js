// The replies that an opened question shows at first. Each further one is loaded on request.
const MAX_INITIAL_REPLIES = 3;

function renderInlineCode(text) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? element("code", "inline", part) : part));
}

function renderMarkdown(text) {
  const container = prose(text);
  for (const paragraph of container.querySelectorAll("p")) paragraph.replaceChildren(...renderInlineCode(paragraph.textContent));
  return container;
}

function renderField(title, ...content) {
  return element("div", "field", element("b", "quiet", title), element("div", "", ...content));
}

function renderThinking(text) {
  return renderField(labels.thinking, element("details", "", element("summary", "", labels.show), element("pre", "", text)));
}

function renderAnswer(question, text) {
  return element(question.cases ? "pre" : "p", "answer", text);
}

function renderKey(question) {
  const cases = Object.entries(question.cases ?? {}).map(([name, items]) => element(
    "details",
    "cases",
    element("summary", "quiet", `${labels.cases[name] ?? name} (${items.length})`),
    element("ul", "", ...items.map((item) => element("li", "", element("code", "", item)))),
  ));
  return element(
    "div",
    "panel key",
    element("h4", "", labels.key),
    question.key != null && renderAnswer(question, question.key),
    ...cases,
    question.explanation && renderField(labels.explanation, renderMarkdown(question.explanation)),
  );
}

function renderAttempt(question, [before, evidence, after, reasoning, extracted, reason, episode]) {
  if (episode) return renderEpisode(episode, reason).filter(Boolean);
  return [
    reasoning && renderThinking(reasoning),
    element("pre", "reply", before, element("mark", "", evidence), after),
    renderField(labels.read, extracted == null ? labels.nothing : renderAnswer(question, extracted)),
    reason && renderField(labels.reason, ...renderInlineCode(reason)),
  ].filter(Boolean);
}

async function fillPanel(panel, run, n) {
  const replies = await loadReplies(run);
  const attempts = getAttempts(run, n);
  for (const [epoch, index] of attempts.entries()) {
    const content = renderAttempt(run.group.questions[n], replies[index]);
    if (attempts.length === 1) return panel.append(...content);
    const summary = element("summary", "", `${labels.epoch} ${epoch + 1} `, renderResultTag(run, [index]));
    panel.append(Object.assign(element("details", "epoch", summary, ...content), { open: !epoch }));
  }
}

// The key and the runs' replies, side by side. A button shows or hides each run's.
function renderQuestion(run, other, n) {
  const question = run.group.questions[n];
  const options = question.options.map((text, index) => {
    const isKey = question.key?.includes(String.fromCharCode(65 + index));
    return element("li", isKey ? "good" : "", ...renderInlineCode(text));
  });
  const ordered = [...new Set([run, other ?? run, ...run.group.runs])];
  const initialCount = other ? 2 : question.environment ? 1 : MAX_INITIAL_REPLIES;
  const panels = ordered.map((candidate) => element("div", "panel", element("h4", "", candidate.name, " ", renderResultTag(candidate, getAttempts(candidate, n)))));
  const buttons = ordered.map((candidate, index) => {
    const attempts = getAttempts(candidate, n);
    const button = element("button", getResultClass(candidate, attempts), `${candidate.name}: ${describeResult(candidate, attempts)}`);
    let content;
    const setVisible = (isVisible) => {
      panels[index].hidden = !isVisible;
      button.setAttribute("aria-pressed", isVisible);
      if (isVisible) content ??= fillPanel(panels[index], candidate, n);
    };
    button.onclick = () => setVisible(panels[index].hidden);
    setVisible(index < initialCount);
    return button;
  });
  const hasKey = question.key != null || question.cases || question.explanation;
  return element(
    "div",
    "opened",
    renderMarkdown(question.text),
    options.length > 0 && element("ol", "", ...options),
    buttons.length > initialCount && element("div", "controls", ...buttons),
    element("div", "panels", hasKey ? renderKey(question) : null, ...panels),
  );
}
