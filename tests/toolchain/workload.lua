-- Exercises an interpreter's C side: recursion, longjmp, varargs, callbacks and the C library.
local scale = tonumber(arg[1])

local function hash_text(text)
  local sum = 0
  for i = 1, #text do sum = (sum * 31 + text:byte(i)) % 1000000007 end
  return sum
end

local function build_tree(depth)
  return depth == 0 and {} or {build_tree(depth - 1), build_tree(depth - 1)}
end
local function count_nodes(node) return node[1] and 1 + count_nodes(node[1]) + count_nodes(node[2]) or 1 end
local nodes = 0
for _ = 1, scale do nodes = nodes + count_nodes(build_tree(14)) end
print("trees", nodes)

local words = {}
for i = 1, 10000 * scale do words[i] = string.format("%x-%s-%.3f", i * 7919 % 65521, i, i / 7) end
table.sort(words, function(a, b) return a:reverse() < b:reverse() end)
local text = table.concat(words, " ")
print("sort", hash_text(text))
print("gsub", hash_text((text:gsub("(%x+)%-(%d+)", function(a, b) return b .. ":" .. a:upper() end))))

local caught = 0
for i = 1, 2000 * scale do
  local ok, error_value = pcall(table.sort, {3, 2, 1}, function() error({code = i}) end)
  caught = caught + (ok and 0 or error_value.code)
end
print("errors", caught)

local function nest_coroutines(depth)
  return depth == 0 and 0 or 1 + coroutine.wrap(function() coroutine.yield(nest_coroutines(depth - 1)) end)()
end
print("coroutines", nest_coroutines(150))

print("parser", load("return " .. ("("):rep(150) .. "42" .. (")"):rep(150))())
print("too deep", load("return " .. ("("):rep(5000) .. "1" .. (")"):rep(5000), "=chunk"))
local function recurse_unbounded() return (("x"):gsub(".", recurse_unbounded)) end
print("overflow", select(2, pcall(recurse_unbounded)):match("C stack overflow"))

local total = 0
for i = 1, 100000 * scale do total = total + math.sin(i) * math.log(i) end
print("math", ("%.6f"):format(total))
