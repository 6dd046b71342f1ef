// Loading a driver library, and calling into it.
#pragma once

#include <dlfcn.h>

#include <string>

#include "driver/call_watch.h"
#include "base/fault.h"

namespace tensorglass {

// Never closed: a thread may be stuck inside it.
struct Library {
  explicit Library(const char* file) : handle(dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
    if (const char* message = handle ? nullptr : dlerror()) error = message;
  }

  void* const handle;
  std::string error;
};

template <class Signature>
class Symbol;

// Every driver call passes through here. Both drivers return 0 for success.
template <class... Parameters>
class Symbol<int(Parameters...)> {
 public:
  Symbol(const Library& library, const char* name)
      : name_(name), address_(library.handle ? reinterpret_cast<Address>(dlsym(library.handle, name)) : nullptr) {}

  // The drivers declare enums where these signatures have int.
  [[gnu::no_sanitize("undefined")]] Fault operator()(Parameters... arguments) const {
    if (!address_) return {name_, kNoSymbol};
    if (!CallWatch::enter(name_)) return {name_, kExiting};
    const int code = address_(arguments...);
    CallWatch::leave();
    return {name_, code};
  }

 private:
  using Address = int (*)(Parameters...);
  const char* name_;
  Address address_;
};

}  // namespace tensorglass

#define TENSORGLASS_SYMBOL(name, ...) Symbol<int(__VA_ARGS__)> name{library_, #name};
