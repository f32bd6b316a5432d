// How a draft is shown.
const zh = document.documentElement.lang !== "en";
const t = (english, chinese) => (zh ? chinese : english);
const $ = (id) => document.getElementById(id);
const translateTerm = (kind, slug) => TERMS[kind][slug]?.[Number(zh)] ?? slug;
const getOptionLetter = (index) => String.fromCharCode(65 + index);
const createTag = (text, tone = "quiet") => text && element("span", `tag ${tone}`, text);
const heading = (english, chinese) => element("h3", "", t(english, chinese));
const filterTruthy = (parts) => parts.filter(Boolean);
const setChildren = (box, ...parts) => box.replaceChildren(...filterTruthy(parts));
const createPanel = (...parts) => element("section", "card", ...filterTruthy(parts));

const createElementWith = (name, properties, ...children) => Object.assign(element(name, "", ...children), properties);
const formatNames = (names) => names.join(t(", ", "、"));

const STATES = {
  pending: [t("Undecided", "未决定"), "quiet"],
  accepted: [t("Accepted", "已通过"), "good"],
  rejected: [t("Rejected", "已驳回"), "bad"],
  disputed: [t("Disputed", "有争议"), "warn"],
  invalid: [t("Failed validation", "未通过校验"), "bad"],
  hidden: [t("Decided by others", "他人已决定"), "quiet"],
  retired: [t("Retired", "已停用"), "quiet"],
};
const ACTIONS = { accept: STATES.accepted, reject: STATES.rejected, edit: [t("Edited", "已修改"), "good"], undo: [t("Undone", "已撤销"), "quiet"] };
const DISAGREEMENT_MESSAGES = {
  suspect_key: t("The key is suspect: the models agree on another answer.", "答案存疑：各模型一致给出了另一个答案。"),
  disagreement: t("A model disagrees.", "有模型持不同意见。"),
};
const RULE_NAMES_ZH = {
  malformed: "格式有误",
  bad_key: "答案无效",
  repeated_options: "选项重复",
  lopsided: "选项长短悬殊",
  giveaway: "题干泄露答案",
  options_in_stem: "题干自带选项",
  wrong_form: "不成其为题目",
  language: "语言不符",
  duplicate: "题目重复",
  unchanged: "改写无变化",
  unsupported: "缺少原文依据",
  needs_source: "依赖原文",
  unplaced: "未归类",
};

function renderIssues(faults) {
  const line = ({ gate, reason, reason_zh }) => t(`${gate.replaceAll("_", " ")}: ${reason}`, `${RULE_NAMES_ZH[gate]}：${reason_zh}`);
  return element("ul", "", ...faults.map((fault) => element("li", "", line(fault))));
}

function renderKey(key) {
  if (typeof key === "boolean") return key ? t("True", "正确") : t("False", "错误");
  if (typeof key === "string") return prose(key);
  const row = ([name, value]) => [element("dt", "", name), element("dd", "", [value].flat().join("\n"))];
  return element("dl", "", ...Object.entries(key).flatMap(row));
}

function renderQuestion({ question, options = [], answer }) {
  const rows = options.map((text, index) => {
    const isKey = typeof answer === "string" && answer.includes(getOptionLetter(index));
    const mark = isKey && createTag(t("Key", "答案"), "good");
    return element("div", isKey ? "option key" : "option", element("b", "", getOptionLetter(index)), prose(text), mark);
  });
  const hasOwnKey = !options.length && answer != null;
  const key = hasOwnKey ? [heading("Key", "答案"), element("div", "option key answer", renderKey(answer))] : [];
  return [prose(question), ...rows, ...key];
}

function createDetails(summary, ...parts) {
  return element("details", "", element("summary", "quiet", summary), ...parts);
}

function renderPassage({ draft, passage, quote_found }) {
  // U+FDD0 is reserved as no character. It carries the quote's ends through prose().
  const text = prose(passage.join("\ufdd0"));
  let inside = false;
  for (const block of text.children) {
    const parts = block.textContent.split("\ufdd0").map((part, n) => {
      if (n) inside = !inside;
      return inside ? element("mark", "", part) : part;
    });
    setChildren(block, ...parts);
  }
  const missing = t("The quote is not in the passage word for word: ", "引文与原文不完全一致：");
  return createPanel(
    heading("Source passage", "原文"),
    element("p", "", element("b", "", draft.passage.heading), " ", createTag(draft.passage.source) || null),
    !quote_found && element("p", "notice", missing, draft.quote),
    text,
  );
}

function renderCheck({ model, answer, status, reply }) {
  const verdicts = { correct: [t("Agrees", "一致"), "good"], wrong: [t("Disagrees", "不一致"), "bad"] };
  const isShort = typeof answer === "string" && answer.length < 30;
  const answerView = answer == null ? null : isShort ? answer : renderKey(answer);
  return element(
    "div",
    "entry answer",
    element("span", "", model),
    createTag(...(verdicts[status] ?? [translateTerm("status", status)])),
    typeof answerView === "string" ? element("b", "", answerView) : answerView,
    reply.trim() && reply.trim() !== answer ? createDetails(t("Its reply", "完整回复"), prose(reply)) : null,
  );
}

function renderHistoryEntry({ who, at }, text, ...tags) {
  const time = element("time", "quiet", new Date(at).toLocaleString(zh ? "zh-CN" : undefined));
  return element("div", "entry", time, element("b", "", who), ...tags, text ? prose(text) : null);
}

const renderDecision = (decision) =>
  renderHistoryEntry(decision, decision.note, createTag(...ACTIONS[decision.action]), decision.settles && createTag(t("Settled the dispute", "解决了争议")));

function describeNextStep({ waiting_for, is_my_turn, decided_at }) {
  const names = formatNames(waiting_for.filter((name) => name !== reviewer));
  if (is_my_turn) {
    return t("Your turn: accept, correct or reject it.", "轮到你了：请通过、修改或驳回。") + (names && t(` Also waiting for ${names}.`, `同时在等待 ${names}。`));
  }
  if (decided_at) return t(`Waiting for ${names}, or for another reviewer.`, `等待 ${names} 或其他审核人处理。`);
  return t(`Waiting for ${names}. You can also decide, or correct the question.`, `等待 ${names} 处理。你也可以作出决定或修正题目。`);
}

function renderOtherKey({ question, accepted_by }) {
  const { options, answer } = question;
  const keyText = options && [...answer].map((letter) => `${letter}. ${options[letter.charCodeAt(0) - 65]}`).join("\n");
  const onclick = createHandler(() => startEdit(question));
  const names = formatNames(accepted_by);
  return element(
    "div",
    "other-key",
    element("div", "", t(`${names} accepted this key:`, `${names} 通过的答案是：`)),
    element("div", "option answer", renderKey(keyText ?? answer)),
    createElementWith("button", { onclick }, t("Edit from that version", "基于该版本修改")),
  );
}

function renderDispute(card) {
  const cause = card.other_keys.length
    ? t("The key was changed. It stays out of a release until most of its reviewers agree on one key.", "答案已被修改。多数审核人认可同一答案之前，该题不会发布。")
    : t("Reviewers disagree. It stays out of a release until one side has the majority.", "审核人意见不一。一方成为多数之前，该题不会发布。");
  return element("div", "notice dispute", element("b", "", describeNextStep(card)), element("div", "", cause), ...card.other_keys.map(renderOtherKey));
}

function showCard(card) {
  const { draft, question, state, doubt, faults, checks, decisions } = card;
  const tags = ["type", "category", "subcategory", "level", "difficulty", "language"].map((kind) => createTag(translateTerm(kind, question[kind])));
  const author = draft.model && t(`written by ${draft.model}`, `由 ${draft.model} 编写`);
  const blind = t("Someone else has decided. You will see how once you have.", "已有他人作出决定，你决定之后才会显示。");
  const sourceLabel = draft.parent ? t("Rewritten from ", "改写自 ") : t("ID ", "编号 ");
  const otherNotes = card.notes.filter(({ who }) => who !== reviewer);
  setChildren(
    $("question"),
    element("p", "origin quiet", card.source_id && element("b", "", sourceLabel, card.source_id), filterTruthy([draft.id, draft.strategy, author]).join(" · ")),
    element("div", "tags", ...filterTruthy([card.is_retired && createTag(...STATES.retired), createTag(...STATES[state ?? "hidden"]), ...tags])),
    state === "disputed" && !card.is_retired && renderDispute(card),
    doubt && element("p", "notice", DISAGREEMENT_MESSAGES[doubt]),
    faults.length && element("div", "notice", t("Validation found:", "自动校验发现："), renderIssues(faults)),
    ...renderQuestion(question),
    ...(question.explanation ? [heading("Explanation", "解析"), prose(question.explanation)] : []),
    question.prompt && createDetails(t("The published prompt, which is sent in its place", "实际发送的原始提示词"), prose(question.prompt)),
  );
  const edited = decisions.some((decision) => decision.question);
  setChildren(
    $("history"),
    (!state || decisions.length) && heading("Decisions", "审核记录"),
    !state && element("div", "quiet", blind),
    ...decisions.map(renderDecision),
    ...otherNotes.map((note) => renderHistoryEntry(note, note.text, createTag(t("Note", "备注")))),
    edited && createDetails(t("As first drafted", "初稿"), ...renderQuestion(draft.question)),
  );
  const unchecked = element("div", "quiet", t("No other model has answered this wording.", "尚无其他模型作答当前版本。"));
  setChildren(
    $("evidence"),
    createPanel(heading("Cross-check", "交叉验证"), !checks.length && unchecked, ...checks.map(renderCheck)),
    draft.passage && renderPassage(card),
    draft.parent && createPanel(heading("Rewritten from", "改写自"), ...renderQuestion(draft.parent)),
    draft.points && createPanel(heading("Knowledge points", "知识点"), element("ul", "", ...draft.points.map((point) => element("li", "", point)))),
  );
}
