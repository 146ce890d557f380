-- The home page is also the README, which stands one folder above the notebooks that it links to.
function Link(link)
  if not (link.target:match("^%a+:") or link.target:match("^#")) then
    link.target = ("nbs/" .. link.target):gsub("^nbs/%.%./", "")
  end
  return link
end

-- Only the site has sliders.
function RawBlock(block)
  if block.text:match("^<!%-%- slider:") then
    return {}
  end
end
