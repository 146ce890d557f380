// Fit equations, tables and printed output to the column, so that nothing scrolls sideways.
{
  const main = document.querySelector("main");
  const width = node => node.getBoundingClientRect().width;

  function roomIn(box) {
    const { paddingLeft, paddingRight } = getComputedStyle(box);
    return width(box) - parseFloat(paddingLeft) - parseFloat(paddingRight);
  }

  // ---- Equations: shrink a little, then break into lines, then shrink what is still too wide.

  const SHRINK_BEFORE_BREAKING = 0.88;
  const unbroken = new Map();

  function fitEquation(math) {
    const number = math.parentNode.querySelector(":scope > .number");
    const room = roomIn(math.closest(".equation, p, li, dd, main")) - (number ? width(number) : 0) - 2;
    if (width(math) * SHRINK_BEFORE_BREAKING > room) {
      unbroken.set(math, math.innerHTML);
      breakFormula(math, room / SHRINK_BEFORE_BREAKING);
    }
    shrink(math, room, () => width(math), 0);
  }

  // Glyphs do not scale exactly with the font, so measure again.
  function shrink(node, room, measure, least) {
    let scale = 1;
    while (measure() > room && scale > least) {
      scale = Math.max(least, scale * Math.min(0.99, room / measure()));
      node.style.setProperty("--scale", scale);
    }
  }

  // ---- Tables: tighten, then stack each row as a card whose cells carry their headings.

  // A name such as ratio_lower or stage=2 may break after its mark.
  function allowBreaks(cell) {
    for (const text of [...cell.childNodes].filter(node => node.nodeType === Node.TEXT_NODE)) {
      const [first, ...rest] = text.data.split(/(?<=\w[_=])/);
      text.replaceWith(first, ...rest.flatMap(piece => [document.createElement("wbr"), piece]));
    }
  }

  function fitTable(table) {
    const tooWide = () => width(table) > roomIn(table.parentNode) + 1;
    const cells = [...table.querySelectorAll("td")];
    const hasProse = cells.some(cell => cell.textContent.length > 50);
    const squeezed = () => hasProse && roomIn(table.parentNode) / table.rows[0].cells.length < 130;
    if (tooWide()) table.classList.add("tight");
    if (!tooWide() && !squeezed()) return;
    const headings = [...(table.tHead?.rows[0].cells ?? [])].map(cell => cell.innerText);
    for (const cell of cells) cell.dataset.label = headings[cell.cellIndex] ?? "";
    table.classList.add("stacked");
    table.classList.toggle("prose", hasProse);
  }

  // ---- Printed output: shrink, which keeps its columns; wrap if that would be too small to read.

  const SMALLEST_OUTPUT = 0.78;

  function fitOutput(pre) {
    pre.classList.add("unwrapped");
    shrink(pre, pre.clientWidth, () => pre.scrollWidth, SMALLEST_OUTPUT);
    if (pre.scrollWidth <= pre.clientWidth) return;
    pre.classList.remove("unwrapped");
    pre.style.removeProperty("--scale");
  }

  let fittedWidth;

  function fitAll() {
    if (main.clientWidth === fittedWidth) return;
    fittedWidth = main.clientWidth;
    unbroken.forEach((html, math) => (math.innerHTML = html));
    unbroken.clear();
    main.querySelectorAll("math, pre.output").forEach(node => node.style.removeProperty("--scale"));
    main.querySelectorAll("table").forEach(table => table.classList.remove("tight", "stacked"));
    main.querySelectorAll("math").forEach(fitEquation);
    main.querySelectorAll("table").forEach(fitTable);
    main.querySelectorAll("pre.output").forEach(fitOutput);
  }

  main.querySelectorAll("th, td").forEach(allowBreaks);
  fitAll();
  addEventListener("resize", fitAll);
}
