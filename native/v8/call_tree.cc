#include "v8/call_tree.h"

#include <algorithm>

#include "record/json_text.h"

namespace tensorglass {
namespace {

// Past the first limit on stacks, libraries' new frames are left out. Past the others, new code is unknown.
constexpr size_t kMaxStacksOfLibraries = 40'000, kMaxStacks = 80'000;
constexpr size_t kMaxSites = 20'000, kMaxScripts = 10'000;
// A job that evaluates code makes new ids and tokens without end.
constexpr size_t kMaxCached = 50'000;
constexpr size_t kMaxNameBytes = 200;

bool containsAny(const std::string& text, const std::vector<std::string>& parts) {
  return std::any_of(parts.begin(), parts.end(), [&](const auto& part) { return text.find(part) != text.npos; });
}

std::string shortened(std::string name) {
  size_t end = std::min(name.size(), kMaxNameBytes);
  while (end < name.size() && end > 0 && (name[end] & 0xc0) == 0x80) --end;  // to the start of a character
  name.resize(end);
  return name;
}

}  // namespace

template <class ReadName>
const CallTree::Script* CallTree::scriptOf(int id, ReadName readName) {
  if (const auto known = scriptsById_.find(id); known != scriptsById_.end()) return known->second;
  const std::string name = rules_.readText(readName());
  if (scripts_.size() >= kMaxScripts && scripts_.count(name) == 0) return nullptr;
  const bool isOwn = containsAny(name, rules_.own);
  const bool isLibrary = isOwn || name.rfind("node:", 0) == 0 || containsAny(name, {"/node_modules/", "wasm://"});
  const Script script{name, isOwn, containsAny(name, rules_.adapted), isLibrary};
  if (scriptsById_.size() >= kMaxCached) scriptsById_.clear();
  return scriptsById_[id] = &scripts_.try_emplace(name, script).first->second;
}

SiteId CallTree::siteAt(const Script* script, const std::string& name, Position position, SiteId function) {
  auto key = std::make_tuple(script, name, position.line, position.column);
  if (const auto known = sitesByPosition_.find(key); known != sitesByPosition_.end()) return known->second;
  if (sites_.size() >= kMaxSites) return function;
  const auto id = static_cast<SiteId>(sites_.size());
  sites_.push_back({script, name, position, function == kUnknown ? id : function});
  sitesByPosition_.emplace(std::move(key), id);
  return id;
}

// A profile tells where a function starts, and a running frame only a place inside it. So the two are matched by name.
SiteId CallTree::claimProfiled(const Script* script, const std::string& name, Position inside) {
  auto before = sitesByPosition_.upper_bound({script, name, inside.line, inside.column});
  if (name.empty() || before == sitesByPosition_.begin()) return kUnknown;
  Site& site = sites_[(--before)->second];
  if (site.script != script || site.name != name || !site.isOnlyProfiled) return kUnknown;
  site.isOnlyProfiled = false;
  return site.function;
}

SiteId CallTree::functionAfter(const Script* script, const std::string& name, Position start) const {
  const auto after = sitesByPosition_.lower_bound({script, name, start.line, start.column});
  if (name.empty() || after == sitesByPosition_.end()) return kUnknown;
  const Site& site = sites_[after->second];
  const Site& first = sites_[site.function];
  const bool startsElsewhere = first.isOnlyProfiled && first.position.line != start.line;
  return site.script == script && site.name == name && !startsElsewhere ? site.function : kUnknown;
}

SiteId CallTree::siteOf(const RunningFrame& frame, uintptr_t token) {
  const Script* script = scriptOf(frame.scriptId(), [&] { return frame.scriptName(); });
  if (!script) return kUnknown;
  const std::string name = shortened(rules_.readText(frame.functionName()));
  if (frame.isWasm()) return siteAt(script, name, {}, kUnknown);

  if (functionsByToken_.size() >= kMaxCached) functionsByToken_.clear();
  SiteId& function = functionsByToken_[token];
  // A collection may have put another function where this one was.
  if (sites_[function].script != script || sites_[function].name != name) function = kUnknown;
  if (function != kUnknown && script->isLibrary) return function;
  const Position position = frame.position();
  if (function == kUnknown) function = claimProfiled(script, name, position);
  const SiteId site = siteAt(script, name, position, function);
  function = sites_[site].function;
  return script->isLibrary ? function : site;
}

CallTree::Taken CallTree::add(const std::vector<RunningFrame>& innermostFirst) {
  if (innermostFirst.empty()) return {kEmptyStack, false};
  // V8 works a position out at once for a function's entry, and only when asked for any other.
  const RunningFrame& innermost = innermostFirst.front();
  const uintptr_t innermostToken = innermost.functionToken();
  innermost.position();
  const bool wasEntered = !innermost.isWasm() && innermost.functionToken() == innermostToken;

  StackId stack = kEmptyStack;
  for (size_t index = innermostFirst.size(); index-- > (wasEntered ? 1 : 0);) {
    const RunningFrame& frame = innermostFirst[index];
    stack = push(stack, siteOf(frame, index == 0 ? innermostToken : frame.functionToken()));
  }
  return {stack, wasEntered};
}

StackId CallTree::add(const std::vector<ProfiledFrame>& outermostFirst, StackId alike) {
  std::vector<SiteId> expected;  // the outermost is last
  for (; alike != kEmptyStack; alike = stacks_[alike].outer) expected.push_back(stacks_[alike].site);

  std::vector<SiteId> sites;
  SiteId callersSite = kUnknown;  // of the frame before in `alike`, if it is there
  for (const ProfiledFrame& frame : outermostFirst) {
    const Script* script = scriptOf(frame.scriptId, [&] { return frame.scriptName; });
    if (!script) return push(kEmptyStack, kUnknown);
    const std::string name = shortened(rules_.readText(frame.functionName));
    const Position start{std::max(1, frame.start.line), std::max(1, frame.start.column)};
    // A profile lacks some frames, so the match may lie further in.
    const auto same = std::find_if(expected.rbegin(), expected.rend(), [&](SiteId id) {
      return sites_[id].script == script && sites_[id].name == name && sites_[id].position.line >= start.line;
    });
    const SiteId sameSite = same == expected.rend() ? kUnknown : *same;
    if (sameSite != kUnknown) {
      expected.erase(std::prev(same.base()), expected.end());
      // The caller has made the same call in both stacks, and only `alike` knows its line.
      if (callersSite != kUnknown) sites.back() = callersSite;
    }
    callersSite = sameSite;
    const SiteId function = sameSite != kUnknown ? sites_[sameSite].function : functionAfter(script, name, start);
    const size_t count = sites_.size();
    sites.push_back(siteAt(script, name, start, function));
    if (sites.back() == count && function == kUnknown) sites_.back().isOnlyProfiled = true;
  }
  StackId stack = kEmptyStack;
  for (const SiteId site : sites) stack = push(stack, site);
  return stack;
}

StackId CallTree::push(StackId outer, SiteId site) {
  const auto keyOf = [](StackId stack, SiteId top) { return uint64_t{stack} << 32 | top; };
  // Of a function that calls itself, only the innermost frame is kept.
  if (site >= kMarks && sites_[stacks_[outer].site].function == sites_[site].function) outer = stacks_[outer].outer;
  if (const auto known = stacksByParts_.find(keyOf(outer, site)); known != stacksByParts_.end()) return known->second;
  const Script* script = sites_[site].script;
  const Script* outerScript = sites_[stacks_[outer].site].script;
  const bool isWithinLibrary = script && script->isLibrary && outerScript && outerScript->isLibrary;
  if (stacks_.size() >= kMaxStacksOfLibraries && isWithinLibrary) return outer;
  if (stacks_.size() >= kMaxStacks && (outer != kEmptyStack || site >= kMarks)) return push(kEmptyStack, kUnknown);
  stacks_.push_back({outer, site});
  return stacksByParts_[keyOf(outer, site)] = static_cast<StackId>(stacks_.size() - 1);
}

StackId CallTree::elsewhere(const std::string& name) {
  return push(kEmptyStack, siteAt(&elsewhere_, shortened(name), {}, kUnknown));
}

std::vector<SiteId> CallTree::functionsOf(StackId stack) const {
  std::vector<SiteId> functions;
  for (; stack != kEmptyStack; stack = stacks_[stack].outer) {
    if (const SiteId site = stacks_[stack].site; site >= kMarks) functions.push_back(sites_[site].function);
  }
  std::reverse(functions.begin(), functions.end());
  return functions;
}

bool CallTree::isExtendedBy(StackId outer, StackId inner) const {
  const auto shorter = functionsOf(outer), longer = functionsOf(inner);
  return shorter.size() < longer.size() && std::equal(shorter.begin(), shorter.end(), longer.begin());
}

bool CallTree::endsInAdapted(StackId stack) const {
  for (; stack != kEmptyStack; stack = stacks_[stack].outer) {
    const Script* script = sites_[stacks_[stack].site].script;
    if (script && !script->isOwn) return script->isAdapted;
  }
  return false;
}

void CallTree::writeSite(std::string& text, SiteId id) const {
  const Site& site = sites_[id];
  text += separatorIn(text);
  appendNumber(text, "{\"id\":", id);
  appendString(text, ",\"name\":", site.name);
  appendString(text, ",\"script\":", site.script->name);
  appendNumber(text, ",\"line\":", std::max(1, site.position.line));
  appendNumber(text, ",\"column\":", std::max(1, site.position.column));
  if (site.function != id) appendNumber(text, ",\"of\":", site.function);
  text += site.script->isOwn ? ",\"isOwn\":true}" : "}";
}

SiteId CallTree::writeSitesFrom(std::string& text, SiteId first) const {
  text += "\"sites\":[";
  for (SiteId id = first; id < sites_.size(); ++id) writeSite(text, id);
  text += ']';
  return static_cast<SiteId>(sites_.size());
}

void CallTree::writeDefinitions(std::string& text, const std::vector<StackId>& used, Told& told) const {
  told.sites.resize(sites_.size());
  told.stacks.resize(stacks_.size());
  std::vector<StackId> untold;
  for (StackId stack : used) {
    for (; stack != kEmptyStack && !told.stacks[stack]; stack = stacks_[stack].outer) {
      told.stacks[stack] = true;
      untold.push_back(stack);
    }
  }
  std::sort(untold.begin(), untold.end());  // so that each comes after the one that it extends
  text += "\"sites\":[";
  for (const StackId stack : untold) {
    for (const SiteId site : {sites_[stacks_[stack].site].function, stacks_[stack].site}) {
      if (site >= kMarks && !told.sites[site]) writeSite(text, site);
      told.sites[site] = true;
    }
  }
  text += "],\"stacks\":[";
  for (const StackId stack : untold) {
    appendNumber(text, separatorIn(text), stack);
    appendNumber(text, ",", stacks_[stack].outer);
    appendNumber(text, ",", stacks_[stack].site);
  }
  text += ']';
}

}  // namespace tensorglass
