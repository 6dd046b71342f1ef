// Looks up functions of V8 by their mangled names. A method takes its object as the first argument.
#pragma once

#include <dlfcn.h>

namespace tensorglass {

struct V8Symbols {
  bool areAllThere = true;
};

template <class Signature>
class V8Function;

template <class Result, class... Parameters>
class V8Function<Result(Parameters...)> {
 public:
  V8Function(V8Symbols& all, const char* name) : address_(reinterpret_cast<Address>(dlsym(RTLD_DEFAULT, name))) {
    all.areAllThere &= address_ != nullptr;
  }

  // V8 declares classes and enums where these signatures have pointers and int.
  __attribute__((no_sanitize("undefined"))) Result operator()(Parameters... arguments) const {
    return address_(arguments...);
  }

 private:
  using Address = Result (*)(Parameters...);
  Address address_;
};

}  // namespace tensorglass

#define TENSORGLASS_V8(name, symbol, ...) V8Function<__VA_ARGS__> name{*this, symbol};
