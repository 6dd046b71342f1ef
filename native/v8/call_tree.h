// Sampled stacks, with each place in the code and each stack stored once. It is not thread-safe.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "v8/v8_stacks_gateway.h"

namespace tensorglass {

// What the sampler needs to know of scripts. Each text is looked for in a script's name.
struct ScriptRules {
  ReadText readText;
  std::vector<std::string> own;
  std::vector<std::string> adapted;  // frameworks whose JavaScript goes on after each of their native calls
};

using StackId = uint32_t;
using SiteId = uint32_t;

constexpr StackId kEmptyStack = 0;

// The first sites stand for no code. MARKS in src/format/stacks/raw-stacks.ts has them in the same order.
enum Mark : SiteId { kUnknown, kEngine, kIdle, kCollection, kOwnWork, kNativeCall, kLate, kMarks };

class CallTree {
 public:
  // Which sites and stacks a reader has been told, by their ids.
  struct Told {
    std::vector<bool> sites, stacks;
  };

  explicit CallTree(ScriptRules rules) : rules_(std::move(rules)), sites_(kMarks), stacks_(1) {}

  struct Taken {
    StackId stack;
    bool wasAtEntry;  // of a function, which is left out: none of the sampled time was spent in it
  };

  Taken add(const std::vector<RunningFrame>& innermostFirst);
  // `alike` is a stack that is likely to begin with the same functions.
  StackId add(const std::vector<ProfiledFrame>& outermostFirst, StackId alike);
  StackId push(StackId outer, SiteId site);
  // The stack that stands for work of another thread or process, which has this name.
  StackId elsewhere(const std::string& name);

  // Whether `inner` goes through the same functions, and then through more.
  bool isExtendedBy(StackId outer, StackId inner) const;
  // Whether its innermost frame that is not ours is in one of the adapted frameworks.
  bool endsInAdapted(StackId stack) const;

  // Appends the fields `sites` and `stacks`, with what `used` needs and the reader has not been told.
  void writeDefinitions(std::string& text, const std::vector<StackId>& used, Told& told) const;
  // Appends the field `sites`, with all from `first` on. Returns the id of the next new site.
  SiteId writeSitesFrom(std::string& text, SiteId first) const;

 private:
  struct Script {
    std::string name;
    bool isOwn, isAdapted;
    bool isLibrary;  // its functions get one site each, since no report names their lines
  };
  struct Site {
    const Script* script = nullptr;
    std::string name;
    Position position;
    SiteId function = kUnknown;   // the first site of its function
    bool isOnlyProfiled = false;  // no running frame has been matched with this function yet
  };
  struct Stack {
    StackId outer = kEmptyStack;
    SiteId site = kUnknown;
  };

  // Outermost first, without marks.
  std::vector<SiteId> functionsOf(StackId stack) const;
  void writeSite(std::string& text, SiteId id) const;
  template <class ReadName>
  const Script* scriptOf(int id, ReadName readName);
  SiteId siteOf(const RunningFrame& frame, uintptr_t token);
  SiteId siteAt(const Script* script, const std::string& name, Position position, SiteId function);
  SiteId claimProfiled(const Script* script, const std::string& name, Position inside);
  SiteId functionAfter(const Script* script, const std::string& name, Position start) const;

  const ScriptRules rules_;
  const Script elsewhere_{"(elsewhere)", false, false, true};  // ELSEWHERE in src/format/stacks/raw-stacks.ts
  std::vector<Site> sites_;
  std::vector<Stack> stacks_;
  std::unordered_map<std::string, Script> scripts_;
  std::unordered_map<int, const Script*> scriptsById_;
  std::unordered_map<uintptr_t, SiteId> functionsByToken_;
  std::map<std::tuple<const Script*, std::string, int, int>, SiteId> sitesByPosition_;
  std::unordered_map<uint64_t, StackId> stacksByParts_;
};

}  // namespace tensorglass
