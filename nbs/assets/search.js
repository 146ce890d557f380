// Search, in an index that is loaded when the box is first used. "/" goes to the box.
{
  const script = document.currentScript.src;
  const box = document.querySelector("#search input");
  const list = document.querySelector("#search ol");
  const MOST_HITS = 12;
  const STOP_WORDS = ["a", "an", "and", "for", "in", "of", "the", "to", "with"];

  // Lower-case words between spaces, without a plural's s. A word is then found by its start.
  const words = text => ` ${text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ").replace(/(?<=\w\w[^s ])s\b/g, "").trim()} `;
  const splitName = name => name.replace(/(?<=[a-z])(?=[A-Z])/g, " ");

  let loading;
  const load = () => (loading ??= new Promise(resolve => {
    const tag = Object.assign(document.createElement("script"), { src: new URL("search-index.js", script) });
    tag.onload = () => resolve(searchIndex.pages.map(page => ({
      ...page,
      isName: page.path.startsWith("reference/"),
      titleWords: words(page.title) + words(splitName(page.title)),
      sections: page.sections.map(s => ({ ...s, headingWords: words(s.heading), textWords: words(s.text) })),
    })));
    document.head.append(tag);
  }));

  // A title counts for more than a heading, a heading than text, and the phrase than its words.
  function scoreSection(page, section, phrase, terms) {
    const fields = [[page.titleWords, 10], [section.headingWords, 4], [section.textWords, 1]];
    const weigh = term => fields.find(([text]) => text.includes(term))?.[1] ?? 0;
    const weights = terms.map(weigh);
    if (weights.includes(0)) return 0;
    const repeats = Math.min(section.textWords.split(phrase).length - 1, 4);
    const isHeading = section.headingWords === `${phrase} `;
    const mean = weights.reduce((a, b) => a + b) / terms.length;
    return mean + weigh(phrase) / 2 + repeats / 4 + 3 * isHeading + !section.anchor / 2;
  }

  function find(pages, query) {
    const name = query.trim().replace(/^(sf|sparsefold)\.|\(\)?$/g, "");
    const phrase = words(name).trimEnd();
    const terms = phrase.split(" ").filter(word => word && !STOP_WORDS.includes(word)).map(word => ` ${word}`);
    if (!terms.length) return [];
    const hits = pages.map(page => {
      const scores = page.sections.map(section => scoreSection(page, section, phrase, terms));
      const best = Math.max(...scores);
      const isAsked = page.isName && `.${page.title}`.toLowerCase().endsWith(`.${name.toLowerCase()}`);
      const isTitle = words(page.title) === `${phrase} `;
      // The user's pages come before those on how the package works.
      const score = (best + 5 * isTitle) * (page.part ? 0.55 : page.isName ? 0.9 : 1) + 100 * isAsked;
      return { page, score, section: page.sections[isAsked ? 0 : scores.indexOf(best)], term: terms[0].trim() };
    });
    return hits.filter(hit => hit.score > 0).sort((a, b) => b.score - a.score).slice(0, MOST_HITS);
  }

  function show({ page, section, term }) {
    const make = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
    const start = section.text.lastIndexOf(" ", section.text.toLowerCase().indexOf(term) - 50) + 1;
    const from = start > 20 ? start : 0;
    const link = make("a", "");
    link.href = new URL(`../${page.path}.html${section.anchor && "#"}${section.anchor}`, script);
    link.append(
      make("small", page.isName ? "Reference" : page.part ? searchIndex.parts[page.part] : ""),
      make("strong", page.title + (section.heading && ` › ${section.heading}`)),
      make("span", (from ? "… " : "") + section.text.slice(from, from + 220)),
    );
    const item = make("li", "");
    item.append(link);
    return item;
  }

  async function update() {
    const pages = await load();
    const hits = find(pages, box.value).map(show);
    const nothing = Object.assign(document.createElement("li"), { textContent: "Nothing found.", className: "none" });
    list.replaceChildren(...(hits.length || !box.value.trim() ? hits : [nothing]));
    list.dataset.query = box.value;
  }

  box.addEventListener("focus", load);
  box.addEventListener("input", update);
  list.addEventListener("click", () => document.activeElement.blur());
  addEventListener("keydown", event => {
    const stops = [box, ...list.querySelectorAll("a")];
    const at = stops.indexOf(document.activeElement);
    if (event.key === "/" && !event.target.matches("input, textarea")) box.focus();
    else if (at < 0) return;
    else if (event.key === "ArrowDown") stops[at + 1]?.focus();
    else if (event.key === "ArrowUp") stops[at - 1]?.focus();
    else if (event.key === "Enter" && at === 0) stops[1]?.click();
    else if (event.key === "Escape") document.activeElement.blur();
    else return;
    event.preventDefault();
  });
}
