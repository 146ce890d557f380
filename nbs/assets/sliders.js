// Draws the figure that stands just before this script, from the frames that sitebuild/sliders
// wrote into it. A panel is drawn at its width in pixels, so its text keeps its size on a phone.
(figure => {
  const data = JSON.parse(figure.querySelector("script").textContent);
  const inputs = [...figure.querySelectorAll("input")];
  const SIDE = 1000; // of a panel, in the units of the data
  const HEIGHT = 230, TOP = 4, RIGHT = 6, BOTTOM = 40, LETTER = 6.6, LINE = 18; // pixels

  function add(parent, tag, attributes = {}, text = "") {
    const drawn = tag === "svg" || parent instanceof SVGElement;
    const node = drawn
      ? document.createElementNS("http://www.w3.org/2000/svg", tag)
      : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
    return parent.appendChild(node);
  }

  const disc = (x, y, r) => `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`;
  const box = (left, right, from, to) => `M${left},${from}H${right}V${to}H${left}Z`;

  // The path of a mark in a plot of this size. Its heights count upwards, and those of SVG down.
  function outline(mark, width, height) {
    const across = value => (value * width) / SIDE, down = value => height * (1 - value / SIDE);
    const x = mark.x.map(across), y = mark.y.map(down), base = down(mark.base);
    const each = piece => x.map((_, i) => piece(i)).join("");
    switch (mark.kind) {
      case "dots":
        return each(i => disc(x[i], y[i], mark.sizes?.[i] ?? 2));
      case "stems":
        return each(i => `M${x[i]},${base}V${y[i]}` + disc(x[i], y[i], x.length > 50 ? 0.8 : 2));
      case "bars": {
        const half = 0.45 * across(mark.step);
        return each(i => box(x[i] - half, x[i] + half, base, y[i]));
      }
      case "spans":
        return each(i => (i % 2 ? box(x[i - 1], x[i], 0, height) : ""));
      case "rule":
        return x.length ? `M${x[0]},0V${height}` : `M0,${y[0]}H${width}`;
      default: {
        const isGap = i => (mark.x[i] ?? null) === null;
        return each(i => (isGap(i) ? "" : `${isGap(i - 1) ? "M" : "L"}${x[i]},${y[i]}`));
      }
    }
  }

  function drawMark(parent, mark, width, height) {
    const style = `color: var(--${mark.colour})`;
    add(parent, "path", { class: `slider-${mark.kind}`, style, d: outline(mark, width, height) });
  }

  function drawPanel(svg, panel, marks) {
    const longest = Math.max(...panel.y.ticks.map(([, text]) => text.length));
    const left = LETTER * longest + (panel.y.label ? LINE : 0) + 8;
    const width = svg.clientWidth - left - RIGHT, height = HEIGHT - TOP - BOTTOM;
    if (width <= 0) return;
    svg.replaceChildren();
    for (const [at, text] of panel.x.ticks) {
      const x = left + (at * width) / SIDE;
      add(svg, "path", { class: "slider-grid", d: `M${x},${TOP}v${height}` });
      add(svg, "text", { x, y: TOP + height + 15 }, text);
    }
    for (const [at, text] of panel.y.ticks) {
      const y = TOP + height * (1 - at / SIDE);
      add(svg, "path", { class: "slider-grid", d: `M${left},${y}h${width}` });
      add(svg, "text", { class: "slider-left", x: left - 5, y: y + 4 }, text);
    }
    add(svg, "text", { x: left + width / 2, y: HEIGHT - 6 }, panel.x.label);
    add(svg, "text", { transform: `translate(11,${TOP + height / 2})rotate(-90)` }, panel.y.label);
    const plot = add(svg, "svg", { x: left, y: TOP, width, height }); // which clips its marks
    for (const mark of marks) drawMark(plot, mark, width, height);
  }

  function addPanel(panel) {
    const holder = add(figure.querySelector(".slider-panels"), "div");
    const legend = add(holder, "div", { class: "slider-legend" });
    for (const [label, [kind, colour]] of Object.entries(panel.legend)) {
      const entry = add(legend, "span");
      add(entry, "i", { class: `slider-${kind}`, style: `color: var(--${colour})` });
      entry.append(label);
    }
    return add(holder, "svg", { role: "img", "aria-label": panel.alt, height: HEIGHT });
  }

  const pictures = data.panels.map(addPanel);
  // The frames are in the order of an odometer: the last control turns fastest.
  const current = () => inputs.reduce((n, input) => n * (+input.max + 1) + +input.value, 0);

  function draw() {
    pictures.forEach((svg, i) => {
      drawPanel(svg, data.panels[i], data.drawn[i][current()].map(n => data.marks[n]));
    });
  }

  function update() {
    inputs.forEach((input, i) => {
      const stop = data.stops[i][input.value];
      input.setAttribute("aria-valuetext", stop);
      input.parentNode.querySelector("b").textContent = stop;
    });
    const numbers = figure.querySelector(".slider-numbers");
    numbers.replaceChildren();
    for (const [name, value] of Object.entries(data.numbers[current()])) {
      add(add(numbers, "span", {}, `${name} `), "b", {}, `${value} `);
    }
    draw();
  }

  figure.addEventListener("input", update);
  addEventListener("pageshow", update); // going back restores the inputs, with no event of theirs
  new ResizeObserver(draw).observe(pictures[0].parentNode);
  update();
})(document.currentScript.previousElementSibling);
