// Gives each kernel name a number. Any thread may call it.
#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace tensorglass {

class KernelNames {
 public:
  // Past the limit on names, and for a kernel with none.
  static constexpr uint32_t kOther = 0;

  uint32_t numberOf(const char* mangled);
  std::string demangled(uint32_t number) const;

 private:
  mutable std::mutex mutex_;
  std::deque<std::string> names_{"(other kernels)"};
  std::unordered_map<std::string_view, uint32_t> numbers_;
  size_t bytes_ = 0;
};

}  // namespace tensorglass
