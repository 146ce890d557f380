-- Read a JSON list of Markdown documents, and write the list of their HTML.

-- Pandoc's own syntax is off where Jupyter would show the same characters as text.
local FORMAT = "markdown-citations-example_lists-fancy_lists-implicit_figures-raw_tex"
  .. "-subscript-superscript-yaml_metadata_block"
local READING = { columns = 100000 } -- or a table with long lines would get fixed widths
local WRITING = { html_math_method = "mathml", wrap_text = "none" }

local steps = {}

-- A display gets a box, which holds its \tag{n} as a number that prose can link to.
function steps.Math(math)
  if math.mathtype ~= "DisplayMath" then
    return nil
  end
  local number = math.text:match("\\tag{(%d+)}")
  if not number then
    return pandoc.Span({ math }, { class = "equation" })
  end
  math.text = math.text:gsub("\\tag{%d+}", "")
  local label = pandoc.Span("(" .. number .. ")", { class = "number" })
  return pandoc.Span({ math, label }, { class = "equation", id = "equation-" .. number })
end

function steps.Link(link)
  if not link.target:match("^%a+:") then
    link.target = link.target
      :gsub("%.ipynb", ".html")
      :gsub("^[./]*CONTRIBUTING%.md", "/contributing.html")
      :gsub("^[./]*CHANGELOG%.md", "/changelog.html")
  end
  return link
end

local pages = pandoc.json.decode(io.read("a")):map(function(markdown)
  return pandoc.write(pandoc.read(markdown, FORMAT, READING):walk(steps), "html", WRITING)
end)
io.write(pandoc.json.encode(pages))
