#include "kernels/kernel_names.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace tensorglass {
namespace {

// A job that compiles kernels can make names without end.
constexpr size_t kMaxNames = 20000, kMaxBytes = size_t{1} << 23;

}  // namespace

uint32_t KernelNames::numberOf(const char* mangled) {
  if (!mangled) return kOther;
  const std::lock_guard lock(mutex_);
  if (const auto found = numbers_.find(mangled); found != numbers_.end()) return found->second;
  if (names_.size() >= kMaxNames || bytes_ >= kMaxBytes) return kOther;
  bytes_ += names_.emplace_back(mangled).size();
  return numbers_[names_.back()] = static_cast<uint32_t>(names_.size() - 1);
}

std::string KernelNames::demangled(uint32_t number) const {
  std::unique_lock lock(mutex_);
  std::string name = names_.at(number);
  lock.unlock();
  // A plain name such as "f" would be read as a type.
  if (name.compare(0, 2, "_Z") != 0) return name;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      ::abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : name;
}

}  // namespace tensorglass
