#pragma once

#include <type_traits>

// What the project declares in place of each of NVIDIA's types.
template <class Real, class = void>
struct Ours {
  using Type = Real;
};
template <class Real>
struct Ours<Real, std::enable_if_t<std::is_enum_v<Real>>> {
  static_assert(sizeof(Real) == sizeof(int));
  using Type = int;
};
template <class Real>
struct Ours<Real*> {
  using Type = typename Ours<Real>::Type*;
};
template <class Result, class... Parameters>
struct Ours<Result(Parameters...)> {
  using Type = typename Ours<Result>::Type(typename Ours<Parameters>::Type...);
};
