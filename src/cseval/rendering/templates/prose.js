// Someone else's text goes into the page as text, never as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child != null && child !== false));
  return made;
}

// Text whose fenced blocks are shown as code.
function prose(text) {
  const parts = String(text ?? "").split(/^```[a-z0-9+#-]{0,12}[ \t]*$\n?/im);
  const shown = parts.map((part, n) =>
    part.trim() && element(n % 2 ? "pre" : "p", "", n % 2 ? part.trimEnd() : part.trim()),
  );
  return element("div", "prose", ...shown.filter(Boolean));
}
