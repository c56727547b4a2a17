// Markdown from a model. Markup in it is shown as it was written, and an image becomes a link, which loads nothing.
// The sanitiser and the content security policy each stand behind that.

import hljs from "../vendor/highlight.min.js";
import { Marked } from "../vendor/marked.min.js";
import { IconButton } from "./icons.js";
import { complain } from "./overlays.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "./ui.js";

const MAX_HIGHLIGHTED_CHARACTERS = 30_000;
const ALLOWED = {
  ALLOWED_TAGS: [
    ..."a br code del em span strong".split(" "),
    ..."blockquote h1 h2 h3 h4 h5 h6 hr li ol p pre table tbody td th thead tr ul".split(" "),
  ],
  ALLOWED_ATTR: ["align", "class", "href", "start"],
  ADD_URI_SAFE_ATTR: ["align", "start"],
  ALLOWED_URI_REGEXP: /^(https?|mailto):/i,
  RETURN_DOM_FRAGMENT: true,
};

const escape = (text) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt()};`);

function highlighted(text, info = "") {
  const [language] = info.split(/\s/);
  const worthIt = hljs.getLanguage(language) && text.length <= MAX_HIGHLIGHTED_CHARACTERS;
  return worthIt ? hljs.highlight(text, { language }).value : escape(text);
}

const marked = new Marked({
  tokenizer: { html() {}, tag() {} }, // with these two rules off, markup is ordinary text
  renderer: {
    code: ({ text, lang }) => `<pre><code>${highlighted(text, lang)}</code></pre>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
    image: ({ href, text }) => `<a href="${escape(href)}">[image: ${escape(text || href)}]</a>`,
  },
});

DOMPurify.addHook("afterSanitizeAttributes", (node) => {
  if (node.href) Object.assign(node, { target: "_blank", rel: "noopener noreferrer", title: node.href });
});

function Sanitised({ tag = "div", markup }) {
  const node = useRef();
  useLayoutEffect(() => node.current.replaceChildren(DOMPurify.sanitize(markup, ALLOWED)), [markup]);
  return html`<${tag} ref=${node} />`;
}

export function Code({ token }) {
  const [copied, setCopied] = useState(false);
  const markup = useMemo(() => highlighted(token.text, token.lang), [token.raw]);
  const copy = () => navigator.clipboard.writeText(token.text).then(() => setCopied(true), complain);
  return html`<div class="code" onMouseLeave=${() => setCopied(false)}>
    <pre tabindex="0"><${Sanitised} tag="code" markup=${markup} /></pre>
    <${IconButton} icon=${copied ? "check" : "copy"} label="Copy the code" onClick=${copy} />
  </div>`;
}

const Prose = ({ token }) => html`<${Sanitised} markup=${useMemo(() => marked.parser([token]), [token.raw])} />`;

function blocksOf(text) {
  try {
    return marked.lexer(text).filter(({ type }) => type !== "space" && type !== "def");
  } catch {
    return [{ type: "code", raw: text, text }]; // nested too deeply to parse
  }
}

/** Block by block, so that streaming redraws only the last and a selection in the others survives. */
export function Markdown({ text }) {
  const blocks = useMemo(() => blocksOf(text), [text]);
  return html`<div class="markdown">
    ${blocks.map((token) => html`<${token.type === "code" ? Code : Prose} token=${token} />`)}
  </div>`;
}
